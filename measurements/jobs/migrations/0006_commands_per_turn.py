import json
from statistics import fmean
from typing import Any

from django.db import migrations

MOST = 1000


def add_commands_per_turn(apps: Any, schema_editor: Any) -> None:
    """As an audit now counts them, from the stored rollouts."""
    jobs = apps.get_model("jobs", "Job").objects.using(schema_editor.connection.alias)
    for job in jobs.filter(stored_audit__profile__has_key="turns", stored_audit__steps=0):
        rollouts = map(json.loads, job.rollouts.values_list("record", flat=True).iterator())
        counts = [_commands(each["spans"]) for each in rollouts if each.get("turns") and not each.get("lost")]
        if any(counts):
            profile = job.stored_audit["profile"]
            profile["commands_per_turn"] = min(fmean(counts) / profile["turns"], MOST)
            job.save(update_fields=["stored_audit"])


def _commands(spans: list[list[Any]]) -> int:
    texts = [any(span[2:3]) for span in spans if span[0] == "exec"]
    return sum(texts) or len(texts)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0005_masked_commands")]

    operations = [migrations.RunPython(add_commands_per_turn, migrations.RunPython.noop)]
