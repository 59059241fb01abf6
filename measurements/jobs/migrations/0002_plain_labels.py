from django.db import migrations

from measurements.migrations._rewording import Reword


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]

    operations = [
        Reword("job", "digest", help_text="A digest of all its rollouts."),
        Reword("job", "source", help_text="The name of its log, used to recognise a repeated audit."),
        Reword("job", "token", help_text="The API token that uploaded it, if any."),
        Reword("replay", "outcomes", help_text="Stored when the run has ended."),
        Reword("replay", "plan", help_text="The rollouts to replay, as a `Plan`."),
        Reword(
            "replay",
            "tasks",
            help_text="The Harbor task of each of the plan’s rounds. Empty if it has no tasks.",
        ),
        Reword("storedrollout", "started", help_text="The start time in seconds, or 0 if it is unknown."),
    ]
