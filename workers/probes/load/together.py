"""Trials that begin together and end as one turn: a lone trial, or a burst."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from workers.probes.timing.threads import keep_ready
from workers.probes.timing.trial import Script, Trial


async def live_together(trials: list[Trial], script: Script) -> None:
    """An error in one is raised only once all have cleared up."""
    keep_ready(len(trials))
    for outcome in await asyncio.gather(*(trial.live(script) for trial in trials), return_exceptions=True):
        if outcome:
            raise outcome


@asynccontextmanager
async def then_wait_for(others: asyncio.Barrier) -> AsyncIterator[None]:
    """A trial that fails in the block still comes to the barrier, or the others would wait for ever."""
    try:
        yield
    except Exception:
        await others.wait()
        raise
    await others.wait()
