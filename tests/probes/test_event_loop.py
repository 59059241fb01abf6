import asyncio
import threading
from contextlib import closing

import pytest

from workers.probes.timing.event_loop import EventLoop
from workers.probes.timing.mailbox import Mailbox


@pytest.mark.timeout(60)
def test_a_timer_that_is_due_within_microseconds_still_wakes_the_loop():
    """With no call open, nothing else would, and a window would stand still until it was stopped."""
    posted = []

    async def sleep_briefly():
        for number in range(4000):
            loop.post(lambda: posted.append(1))
            await asyncio.sleep(0)
            await asyncio.sleep(number % 400 * 1e-7)

    with closing(EventLoop()) as loop:
        loop.run_until_complete(sleep_briefly())
    assert len(posted) == 4000


@pytest.mark.timeout(60)
def test_nothing_that_several_threads_put_is_lost_or_left_unannounced():
    mailbox, taken = Mailbox(), []
    for first in range(4):
        threading.Thread(target=list, args=(map(mailbox.put, range(first, 20_000, 4)),)).start()
    while len(taken) < 20_000:
        taken += mailbox.take_all(None)
    assert sorted(taken) == list(range(20_000))
