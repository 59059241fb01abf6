from django.core.validators import RegexValidator
from django.db import migrations

from measurements.migrations._rewording import Reword


class Migration(migrations.Migration):
    dependencies = [("measurements", "0011_sweperf_profile")]

    operations = [
        Reword(
            "backend",
            "attested",
            help_text="Staff have confirmed that this backend really is the named system.",
        ),
        Reword("backend", "findings", help_text="The findings of its last `backend check`."),
        Reword(
            "backend",
            "hardware",
            help_text="The hardware that a remote backend runs on, according to its owner.",
        ),
        Reword(
            "backend",
            "name",
            validators=[
                RegexValidator(
                    "\\A[^-@\\s\\x00-\\x1f\\x7f]([^@\\x00-\\x1f\\x7f]*[^@\\s\\x00-\\x1f\\x7f])?\\Z",
                    'A name cannot contain "@" or a control character, start with "-", or start or end with a space.',
                )
            ],
        ),
        Reword("backend", "options", help_text="The driver’s options, except secrets."),
        Reword(
            "backend",
            "sandbox_price",
            help_text="Optional. Use the currency of your GPU price. Savings take this cost into account.",
        ),
        Reword("backend", "system", help_text="The sandbox system that it connects to, such as AgentENV."),
        Reword(
            "backend",
            "trusted",
            help_text="Turn this off for a visitor’s backend, so that it can reach only public addresses.",
        ),
        Reword(
            "loadhost",
            "beats",
            help_text="Heartbeats are counted, not timed, because hosts’ clocks may differ.",
        ),
        Reword("loadhost", "error", help_text="Why it did not complete its share of the run."),
        Reword("loadhost", "failures", help_text="The teardowns that failed in its last window."),
        Reword(
            "loadhost",
            "installation",
            help_text="The ID of its data folder, which appears in its sandboxes’ names.",
        ),
        Reword("loadhost", "place", help_text="The host in place 0 is the leader."),
        Reword("loadhost", "start_at", help_text="Set by the leader, using the database’s clock."),
        Reword(
            "namedprofile",
            "cold_share",
            help_text="The share of starts whose image is not yet on the node, from 0 to 1.",
        ),
        Reword("namedprofile", "description", help_text="The workload that this profile assumes."),
        Reword(
            "namedprofile",
            "model_seconds",
            verbose_name="model seconds per turn",
            help_text="The time that the model spends generating each reply.",
        ),
        Reword(
            "namedprofile",
            "rollouts",
            verbose_name="rollouts per step",
            help_text="The step waits for the slowest one. Enter 1 for asynchronous training.",
        ),
        Reword("namedprofile", "slug", help_text="Identifies the profile in URLs and on the command line."),
        Reword(
            "namedprofile",
            "spread",
            help_text="How much model time varies between rollouts: its standard deviation divided by its mean.",
        ),
        Reword(
            "namedprofile",
            "train_seconds",
            verbose_name="training seconds per step",
            help_text="The time spent training after a step’s rollouts have finished.",
        ),
        Reword(
            "namedprofile",
            "turns",
            verbose_name="turns per rollout",
            help_text="One command runs in each turn.",
        ),
        Reword("participant", "family", help_text="Blank if an imported file does not state it."),
        Reword("participant", "options", help_text="The driver’s options, except secrets."),
        Reword(
            "participant",
            "request_at_fault",
            help_text="The problem came from this run’s request, so the board ignores it.",
        ),
        Reword(
            "participant",
            "system",
            help_text="The system that it is, or that a reference backend is modelled on.",
        ),
        Reword("run", "host", help_text="The host that must run it, or that ran it."),
        Reword("run", "installation", help_text="The ID of the data folder that ran it."),
        Reword("run", "needs_sweep", help_text="Some of its sandboxes may still exist."),
        Reword("run", "pruned_at", help_text="When its raw samples were deleted."),
        Reword("run", "request", help_text="The backends, suite and options requested."),
        Reword("schedule", "host", help_text="Leave this blank to run on any host."),
        Reword(
            "schedule",
            "problem",
            help_text="Why it queued no run, or left out a backend, when it was last due.",
        ),
        Reword("schedule", "request", help_text="The request for each run that it queues."),
        Reword("series", "unsupported", help_text="Why the backend does not support this case."),
        Reword(
            "series", "unsupported_metrics", help_text="The reason for each metric that it does not support."
        ),
        Reword(
            "submission",
            "approved_name",
            help_text="Earlier results under this name belong to this submission.",
        ),
        Reword("submission", "contact", help_text="This is never shown publicly."),
        Reword("submission", "cpus", verbose_name="CPUs per sandbox"),
        Reword(
            "submission", "encrypted_secrets", help_text="Kept here until approval moves them to the backend."
        ),
        Reword("submission", "memory_mb", verbose_name="memory per sandbox (MiB)"),
        Reword("submission", "options", help_text="The driver’s options, except secrets."),
        Reword(
            "submission", "reason", help_text="The reason for the last decision. The submitter can read it."
        ),
        Reword(
            "submission",
            "revision",
            help_text="Increases with each change, so that a decision or check applies to one version only.",
        ),
        Reword("token", "holder", help_text="This name is public. Uploaded runs are credited to it."),
        Reword(
            "token",
            "reads_jobs",
            help_text="Lets it read every job and its commands. Otherwise it reads published jobs and its own.",
        ),
    ]
