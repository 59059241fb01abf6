import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    """The upgrade then fills these in, by auditing each job's stored rollouts again."""

    dependencies = [("jobs", "0007_recording")]

    operations = [
        migrations.AddField("job", "audit_version", models.PositiveSmallIntegerField(default=0)),
        migrations.AddField(
            "job",
            "training",
            models.JSONField(
                blank=True,
                default=dict,
                help_text="By iteration, when training began and ended, where that is logged.",
            ),
        ),
        migrations.AddField(
            "storedrollout",
            "total",
            models.FloatField(default=0, help_text="In seconds, or 0 if it is unknown."),
        ),
        migrations.AddField("storedrollout", "iteration", models.CharField(blank=True, max_length=200)),
        migrations.AddIndex(
            "storedrollout", models.Index(fields=["job", "total", "id"], name="rollouts_by_total")
        ),
        migrations.AddIndex(
            "storedrollout", models.Index(fields=["job", "iteration"], name="rollouts_by_iteration")
        ),
        migrations.CreateModel(
            name="StoredColumns",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="jobs.job",
                    ),
                ),
                ("arrays", models.BinaryField()),
            ],
        ),
    ]
