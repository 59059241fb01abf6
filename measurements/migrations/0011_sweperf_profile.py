"""A workload profile from a published fit. It is added once, so staff may change or delete it."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Q

# A lognormal with mu 2.0414 and sigma 0.8674 has a mean of 11.2, and a deviation of 1.06 times that.
# The sum of 30 independent turns then has a deviation of 0.19 times its mean.
PROFILE = {
    "name": "SWE agent (sweperf)",
    "slug": "sweperf",
    "description": "Model time is sweperf’s published fit to SWE agents: lognormal, mu 2.0414, sigma 0.8674 "
    "(github.com/gke-labs/sweperf, README at 0378a67). The rest is assumed: 30 independent turns, asynchronous "
    "training and warm starts.",
    "turns": 30,
    "model_seconds": 11.2,
    "spread": 0.19,
    "train_seconds": 0,
    "rollouts": 1,
    "cold_share": 0,
}


def add_profile(apps: Apps, schema_editor: BaseDatabaseSchemaEditor | None) -> None:
    profiles = apps.get_model("measurements", "NamedProfile").objects
    if not profiles.filter(Q(slug=PROFILE["slug"]) | Q(name=PROFILE["name"])).exists():
        profiles.create(**PROFILE)


class Migration(migrations.Migration):
    dependencies = [("measurements", "0010_tokens_that_read_jobs")]
    operations = [migrations.RunPython(add_profile, migrations.RunPython.noop)]
