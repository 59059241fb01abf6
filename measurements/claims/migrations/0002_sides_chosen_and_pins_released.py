import sys
from typing import Any

from django.db import migrations, models
from django.utils import timezone

import measurements.claims.models.evidence


def read_default_sides_as_gains(apps: Any, schema_editor: Any) -> None:
    """A ratio test's side used to start as "below", which said the opposite of a claimed gain.

    With a value over 1 or with none, the curator meant a gain, unless they had changed the side to "below".
    """
    database = schema_editor.connection.alias
    tests = apps.get_model("claims", "ClaimTest").objects.using(database)
    history = apps.get_model("claims", "HistoricalClaimTest").objects.using(database)
    chosen = history.filter(kind="ratio", side="above").values("id")
    gains = models.Q(value__gt=1) | models.Q(value=None)
    for test in list(tests.filter(gains, kind="ratio", side="below").exclude(pk__in=chosen)):
        test.side = "above"
        test.save(update_fields=["side"])
        history.create(
            **{field.attname: getattr(test, field.attname) for field in test._meta.fields},
            history_date=timezone.now(),
            history_type="~",
            history_change_reason="An upgrade of envtax",
        )
        print(
            f"A ratio test of claim {test.claim.slug} was left on its default side, and now claims a gain.",
            file=sys.stderr,
        )


class Migration(migrations.Migration):
    dependencies = [
        ("claims", "0001_initial"),
        ("measurements", "0004_the_board_and_exit_codes"),
    ]

    operations = [
        migrations.AddField(
            model_name="assessment",
            name="version",
            field=models.PositiveSmallIntegerField(db_default=0),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="side",
            field=models.CharField(
                blank=True, choices=[("below", "below"), ("above", "above")], max_length=5
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="value",
            field=models.FloatField(
                blank=True,
                help_text="Milliseconds, bytes, a fraction of 1, or a sum's total. For a ratio, 2 means twice as fast or half the bytes, 0.5 means twice as slow, and blank means by any margin.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="side",
            field=models.CharField(
                blank=True, choices=[("below", "below"), ("above", "above")], max_length=5
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="value",
            field=models.FloatField(
                blank=True,
                help_text="Milliseconds, bytes, a fraction of 1, or a sum's total. For a ratio, 2 means twice as fast or half the bytes, 0.5 means twice as slow, and blank means by any margin.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="pin",
            name="run",
            field=models.ForeignKey(
                on_delete=measurements.claims.models.evidence.protect_unless_retracted,
                related_name="pins",
                to="measurements.run",
            ),
        ),
        migrations.RunPython(read_default_sides_as_gains, migrations.RunPython.noop),
    ]
