"""Three workload profiles to start from. They are added once, so staff may change or delete them."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

PROFILES = [
    {
        "name": "Short tool use",
        "slug": "short-tool-use",
        "description": "An assumption, not a measurement: a few quick calls in each of many rollouts that wait "
        "for each other, all on one image.",
        "turns": 5,
        "model_seconds": 1,
        "spread": 0.3,
        "train_seconds": 10,
        "rollouts": 64,
        "cold_share": 0,
    },
    {
        "name": "Coding agent",
        "slug": "coding-agent",
        "description": "An assumption, not a measurement: long rollouts that wait for each other, on so many "
        "repositories that half of the starts are cold.",
        "turns": 30,
        "model_seconds": 3,
        "spread": 0.5,
        "train_seconds": 60,
        "rollouts": 256,
        "cold_share": 0.5,
    },
    {
        "name": "Asynchronous coding agent",
        "slug": "asynchronous-coding-agent",
        "description": "An assumption, not a measurement: the coding agent's rollouts, with none waiting for "
        "another or for training.",
        "turns": 30,
        "model_seconds": 3,
        "spread": 0.5,
        "train_seconds": 0,
        "rollouts": 1,
        "cold_share": 0.5,
    },
]


def add_profiles(apps: Apps, schema_editor: BaseDatabaseSchemaEditor | None) -> None:
    for profile in PROFILES:
        apps.get_model("measurements", "NamedProfile").objects.get_or_create(
            slug=profile["slug"], defaults=profile
        )


class Migration(migrations.Migration):
    dependencies = [("measurements", "0001_initial")]
    operations = [migrations.RunPython(add_profiles, migrations.RunPython.noop)]
