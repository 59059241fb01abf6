import re
from typing import Any

from django.db import migrations, models

# The spelling is copied here, so that a later change to it cannot change what this migration does.
NUMBER = r"([0-9]+(?:\.[0-9]+)?(?:e[-+]0[0-9])?)"
MODES = {"quota": ("elastic", "fixed"), "boot": ("restore", "full")}
MOST = 1e9


def facts_in(scenario: str, variant: str) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for part in map(str.strip, variant.split(",")):
        if part in MODES.get(scenario, ()):
            facts["mode"] = part
        elif scenario in ("episode", "rollouts") and part == "lifecycle only":
            facts["lifecycle_only"] = True
        elif scenario == "steady" and (found := re.fullmatch(f"{NUMBER}/s", part)):
            facts["rate"] = min(MOST, float(found[1]))
        elif scenario != "rollouts":
            continue
        elif found := re.fullmatch(f"replay(?: at {NUMBER}x)?", part):
            facts["replay_speed"] = min(MOST, max(1, float(found[1] or 1)))
        elif found := re.fullmatch(f"{NUMBER}% cold", part):
            facts["cold_share"] = min(1, float(found[1]) / 100)
        elif part in ("search", "confirming"):
            facts["search_role"] = part
        elif part == "synchronous":
            facts["synchronous"] = True
    return facts


def fill_in_facts(apps: Any, schema_editor: Any) -> None:
    """Variants stay as they are, and so do the samples, which claims have pinned by digest."""
    series = apps.get_model("measurements", "Series").objects.using(schema_editor.connection.alias)
    for scenario, variant in list(series.order_by().values_list("scenario", "variant").distinct()):
        if facts := facts_in(scenario, variant):
            series.filter(scenario=scenario, variant=variant).update(**facts)


class Migration(migrations.Migration):
    dependencies = [("measurements", "0019_stated_isolation")]

    operations = [
        migrations.AddField("series", "rate", models.FloatField(default=0)),
        migrations.AddField("series", "mode", models.CharField(blank=True, max_length=20)),
        migrations.AddField("series", "replay_speed", models.FloatField(default=0)),
        migrations.AddField("series", "synchronous", models.BooleanField(default=False)),
        migrations.AddField("series", "lifecycle_only", models.BooleanField(default=False)),
        migrations.AddField("series", "cold_share", models.FloatField(default=0)),
        migrations.AddField("series", "search_role", models.CharField(blank=True, max_length=20)),
        migrations.RunPython(fill_in_facts, migrations.RunPython.noop),
    ]
