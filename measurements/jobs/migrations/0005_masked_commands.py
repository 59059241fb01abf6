"""Masks the credentials in stored commands, so that they reach no page, replay or later backup."""

from collections.abc import Iterator
from typing import Any

import msgspec
from django.db import migrations

from measurements.masking import masked_command

# As they were when these rows were written.
LONGEST_COMMAND, LONGEST_COMMAND_SHOWN = 20_000, 200
COMMAND_IN_SPAN = 2
ROWS_PER_FETCH = 500


def mask_jobs(apps: Any, schema_editor: Any) -> None:
    for job in apps.get_model("jobs", "Job").objects.using(schema_editor.connection.alias):
        # An audit keeps only a command's start, which may end within a token.
        shown = {old[:LONGEST_COMMAND_SHOWN]: new[:LONGEST_COMMAND_SHOWN] for old, new in mask_rollouts(job)}
        for each in (*job.stored_audit["commands"], *job.stored_audit["findings"]):
            each["command"] = shown.get(each["command"], each["command"])
        job.save(update_fields=["stored_audit"])
        for replay in job.replays.all():
            for step in (step for each in replay.plan["rounds"] for one in each for step in one["steps"]):
                step["command"] = masked_command(step["command"])
            replay.save(update_fields=["plan"])


def mask_rollouts(job: Any) -> Iterator[tuple[str, str]]:
    """Yields each command that changes, before and after."""
    ids = list(job.rollouts.values_list("pk", flat=True))
    for first in range(0, len(ids), ROWS_PER_FETCH):
        some = job.rollouts.filter(pk__in=ids[first : first + ROWS_PER_FETCH])
        for pk, record in some.values_list("pk", "record"):
            rollout, has_changed = msgspec.json.decode(record), False
            for span in rollout["spans"]:
                if (old := span[COMMAND_IN_SPAN]) and (new := masked_command(old)) != old:
                    yield old, new
                    # Its length is what keeps a command that was cut from being replayed.
                    span[COMMAND_IN_SPAN] = new.ljust(len(old)) if len(old) > LONGEST_COMMAND else new
                    has_changed = True
            if has_changed:
                job.rollouts.filter(pk=pk).update(record=msgspec.json.encode(rollout).decode())


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_a_job_always_has_an_audit")]

    operations = [migrations.RunPython(mask_jobs, migrations.RunPython.noop)]
