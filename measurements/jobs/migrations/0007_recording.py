from django.db import migrations

from measurements.migrations._rewording import Reword


class Migration(migrations.Migration):
    dependencies = [("jobs", "0006_commands_per_turn")]

    operations = [
        Reword("replay", "plan", help_text="The rollouts to replay, as a `Recording`."),
        Reword(
            "replay",
            "tasks",
            help_text="The Harbor task of each of the recording’s rounds. Empty if it has no tasks.",
        ),
    ]
