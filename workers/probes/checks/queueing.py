"""Does a backend run one command at a time across all of its sandboxes?

Under load that looks like a busy CPU. Commands that only sleep tell the two apart.
"""

from asyncio import Barrier
from itertools import pairwise

from workers.probes.backend.probed import ProbedBackend
from workers.probes.load.together import then_wait_for
from workers.probes.timing.proof import Proof
from workers.probes.timing.trial import Trial

# Two could end a second apart by chance.
SANDBOXES = 3
# POSIX promises no shorter sleep.
SLEEP_SECONDS = 1
# Commands that took turns end at least a sleep apart, less what their answers' journeys differ by.
LEAST_GAP_NS = 0.8 * SLEEP_SECONDS * 1e9


def commands_take_turns(backend: ProbedBackend, most_at_once: int, deadline_seconds: float) -> bool | None:
    """None where it could not be tried."""
    count = min(SANDBOXES, most_at_once)
    together = Barrier(count)
    ends_ns = []

    async def script(trial: Trial) -> None:
        async with then_wait_for(together):
            await trial.start()
        operation = await trial.run("exec", Proof.after(f"sleep {SLEEP_SECONDS}"))
        if operation.exit_code == 0:
            ends_ns.append(operation.timing.ended_ns[-1])

    backend.run_trials(script, deadline_seconds + count * SLEEP_SECONDS, count)
    gaps = [later - earlier for earlier, later in pairwise(sorted(ends_ns))]
    return min(gaps) >= LEAST_GAP_NS if len(ends_ns) == count else None
