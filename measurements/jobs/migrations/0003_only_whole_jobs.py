from typing import Any

from django.db import migrations


def delete_unfinished_audits(apps: Any, schema_editor: Any) -> None:
    """An audit that was killed left a hidden job, with the commands that it had read."""
    jobs, rollouts = (
        apps.get_model("jobs", name).objects.using(schema_editor.connection.alias)
        for name in ("Job", "StoredRollout")
    )
    jobs.filter(stored_audit__isnull=True).delete()
    rollouts.exclude(job_id__in=jobs.values("pk")).delete()


class Migration(migrations.Migration):
    dependencies = [("jobs", "0002_plain_labels")]

    operations = [migrations.RunPython(delete_unfinished_audits, migrations.RunPython.noop)]
