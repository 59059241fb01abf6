from typing import Any

from django.db import migrations


def outdate_summaries(apps: Any, schema_editor: Any) -> None:
    """Their intervals took each start for independent. The upgrade summarises them again."""
    series = apps.get_model("measurements", "Series").objects.using(schema_editor.connection.alias)
    series.filter(scenario="steady").update(summary_version=0)


class Migration(migrations.Migration):
    dependencies = [("measurements", "0016_tokens_that_run_remote_backends")]

    operations = [migrations.RunPython(outdate_summaries, migrations.RunPython.noop)]
