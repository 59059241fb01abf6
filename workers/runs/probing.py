"""The one way from a probe's process to whoever stores or shows its work."""

import logging
from collections.abc import Callable

from measurements.recorded.messages import masked_messages
from workers.probes.assignments import Assignment
from workers.probes.events import Event, Notice, Question, Swept
from workers.probes.probe_process import ProbeFailed, ProbeProcess
from workers.runs.masking import mask_with, masked

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1

Watcher = Callable[[Event], None]


def log_notices(event: Event) -> None:
    """The watcher of an assignment that nobody is watching."""
    if isinstance(event, Notice):
        logger.warning("%s", event.text)


def no_answer(question: Question) -> object:
    """For an assignment on one host, which asks nothing."""
    raise TypeError(question)


def perform(
    assignment: Assignment,
    lock: int,
    watch: Watcher,
    should_stop: Callable[[], bool],
    answer: Callable[[Question], object] = no_answer,
) -> dict[str, str]:
    """Returns by backend why something of it may remain.

    `should_stop` is asked after each event and each heartbeat. Raises `Halted` once it says yes.
    """
    faults: dict[str, str] = {}
    mask = mask_with(secret for spec in assignment.backends for secret in spec.secrets)
    with ProbeProcess(assignment, keep_open=[lock]) as probe:
        try:
            for event in probe.events(
                HEARTBEAT_SECONDS, lambda question: answer(masked_messages(question, mask))
            ):
                if event:
                    watch(event := masked(event, mask))
                    faults = event.faults if isinstance(event, Swept) else faults
                if should_stop():
                    probe.stop()
        except ProbeFailed as failure:
            raise type(failure)(mask(str(failure))) from None
    return faults
