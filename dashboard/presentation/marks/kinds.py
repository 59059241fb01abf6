"""Every mark, with its text, its weight and its meaning."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple


class Weight(Enum):
    SOURCE = "Whose figure it is: always shown"
    CAVEAT = "What could change a decision: a row shows the first of these that applies"
    DETAIL = "How it was measured: shown on request"


SOURCE, CAVEAT, DETAIL = Weight


class Mark(Enum):
    """The gravest caveat comes first. JSON and CSV hold the texts, so they must not change."""

    REFERENCE = "reference", SOURCE, "is one of our own small reference backends, not a vendor’s system"
    UPLOADED = "uploaded", SOURCE, "was measured elsewhere, and uploaded with an API token"
    IMPORTED = "imported", SOURCE, "was read from a file, not measured here"

    NO_ISOLATION = "no isolation", CAVEAT, "lets its sandboxes see the host’s files or processes"
    EMULATED_CPU = "emulated CPU", CAVEAT, "ran on an emulated CPU, which is far slower than KVM"
    FAILED = "trials failed", CAVEAT, "failed too many of its trials to be ranked"
    SANDBOXES_LOST = "sandboxes lost", CAVEAT, "lost sandboxes in the middle of rollouts"
    SANDBOXES_RESET = "sandboxes reset", CAVEAT, "had sandboxes that lost their files during a rollout"
    NEWER_FAILURE = "newer failure", CAVEAT, "has failed since this result"
    LAST_CHECK_FAILED = "last check failed", CAVEAT, "failed its most recent check"
    LEAKED = "leaked sandboxes", CAVEAT, "left sandboxes that could not be removed"
    EXIT_DIFFERS = "exit status differs", CAVEAT, "gave a command another exit status than the rest did"
    OTHER_CONDITIONS = "other conditions", CAVEAT, "was measured unlike the rest, and is not ranked with them"
    ONLY_WARM = "warm starts only", CAVEAT, "was not measured with a cold image"
    ONLY_COLD = "cold starts only", CAVEAT, "was not measured with a warm image"
    COMMANDS_QUEUE = "commands queue", CAVEAT, "runs one command at a time across all of its sandboxes"
    RATE_LIMITED = "starts rate-limited", CAVEAT, "refused starts that came faster than a certain rate"
    FULL = "backend full", CAVEAT, "refused starts once it held a certain number of sandboxes"
    STOPPED_EARLY = "stopped early", CAVEAT, "kept timing out, or refused this scenario after some rounds"
    CLIENT_LIMITED = "client-limited", CAVEAT, "had trials that envtax itself started late enough to matter"
    LIMITS_NOT_APPLIED = "limits not applied", CAVEAT, "ran without the CPU and memory limits asked for"
    PARTIAL_RUN = "partial run", CAVEAT, "is from a run that has not finished"
    NOT_RANKED = "not ranked", CAVEAT, "is listed after the ranked backends"
    DRIFT = "drift", CAVEAT, "became over 20% slower or faster while it was measured"
    BUSY_HOST = "busy host", CAVEAT, "was measured while something else used over a fifth of the CPU time"
    SHORT_WINDOW = "short window", CAVEAT, "ran for less than two rollouts’ time, so seldom at full load"
    NO_COLD_START = "no cold start", CAVEAT, "had too few rollouts for any to start cold at this share"
    WARM_UP_FAILED = "warm-up failed", CAVEAT, "failed a warm-up, so the trial after it is not timed"
    NO_WARM_UP = "no warm-up", CAVEAT, "had no warm-up, so its first trial may not have been warm"

    REAL = "real", DETAIL, "is a real system, reached through its own interface"
    FIRST_USE = "first use", DETAIL, "cannot drop its cache, so its cold trials used new images"
    OWN_IMAGE = "own image", DETAIL, "did not start from the run’s image"
    LIMITED_LINK = "limited link", DETAIL, "fetched images over a link with a simulated limit"
    RESIDENT_SHELL = "resident shell", DETAIL, "sent commands to a shell kept in the sandbox, not to an API"
    WRITES_IN_MEMORY = "writes in memory", DETAIL, "wrote its sandboxes’ files to memory, not to a disk"
    SPARE_PROCESS = "spare process", DETAIL, "started part of each sandbox in advance, which was not timed"
    TEARDOWN_ACKNOWLEDGED = "teardown acknowledged", DETAIL, "ends a teardown when its server accepts it"
    THROUGH_HARBOR = "through Harbor", DETAIL, "has times that include Harbor’s retries and image builds"
    USER_IGNORED = "USER ignored", DETAIL, "did not run commands as the image’s USER"
    NO_NETWORK = "no network", DETAIL, "ran the task without the network that Harbor would give it"
    UNVERIFIED = "unverified", DETAIL, "could not be checked for its teardown, limits, memory kills or reward"
    SAMPLED = "sampled timings", DETAIL, "has timings from a random sample of its trials, and exact counts"

    def __init__(self, text: str, weight: Weight, predicate: str) -> None:
        self.text, self.weight = text, weight
        self.predicate = predicate
        """It follows a backend's name in a sentence."""

    @property
    def meaning(self) -> str:
        return f"It {self.predicate}."


class Marked(NamedTuple):
    """A mark as one result carries it."""

    mark: Mark
    note: str = ""
    """What happened to this result, as it reads after the backend's name and a colon."""
    wording: str = ""
    """In place of the mark's text, where that takes a figure: "3 sandboxes leaked"."""
    where: str = ""
    """The one column of its row that it holds for, such as "cold"."""

    @property
    def text(self) -> str:
        text = self.wording or self.mark.text
        return f"{self.where}: {text}" if self.where else text

    @property
    def explanation(self) -> str:
        return self.note or f"it {self.mark.predicate}"

    @property
    def is_caveat(self) -> bool:
        """It is a reason to doubt the figure."""
        return self.mark.weight is not DETAIL and self.mark is not Mark.REFERENCE


def mark_texts(marks: Iterable[Marked]) -> list[str]:
    return [each.text for each in marks]


def mark_notes(marks: Iterable[Marked]) -> list[str]:
    return [each.note for each in marks if each.note]
