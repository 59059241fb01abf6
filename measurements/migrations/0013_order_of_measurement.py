from typing import Any

from django.db import migrations, models


def copy_dates(apps: Any, schema_editor: Any) -> None:
    was_measured_here = models.When(origin="measured", started_at__isnull=False, then="started_at")
    runs = apps.get_model("measurements", "Run").objects.filter(pk=models.OuterRef("run"))
    dates = runs.order_by().values(date=models.Case(was_measured_here, default="created_at"))
    participants = apps.get_model("measurements", "Participant").objects
    participants.using(schema_editor.connection.alias).update(measured_at=models.Subquery(dates))


class Migration(migrations.Migration):
    dependencies = [
        ("measurements", "0012_plain_labels"),
    ]

    operations = [
        migrations.RemoveIndex(
            model_name="participant",
            name="participants_by_name",
        ),
        migrations.RemoveIndex(
            model_name="participant",
            name="unable_participants",
        ),
        migrations.AddField(
            model_name="participant",
            name="measured_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="participant",
            name="renamed_to",
            field=models.CharField(
                blank=True,
                db_default="",
                help_text="The name that its backend has taken since, so that the board shows it once.",
                max_length=100,
            ),
        ),
        migrations.AddIndex(
            model_name="participant",
            index=models.Index(fields=["name", "measured_at", "id"], name="participants_by_date"),
        ),
        migrations.AddIndex(
            model_name="participant",
            index=models.Index(
                condition=models.Q(("problem", ""), _negated=True),
                fields=["name", "measured_at", "id"],
                name="unable_by_date",
            ),
        ),
        migrations.RunPython(copy_dates, migrations.RunPython.noop),
    ]
