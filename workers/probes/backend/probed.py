"""A backend as the probe holds it: its driver, and what is learnt about it."""

import secrets
import statistics
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from threading import Barrier, BrokenBarrierError
from typing import Any, TypeVar

from measurements.conditions import BackendFacts, Check, Preparation, Treatment
from measurements.leaks import MOST_NAMED
from measurements.samples import Case
from workers.drivers.contract import Ability, AnyDriver, DriverError, Image, Unsupported
from workers.probes.backend.removal import PATIENCE_SECONDS, Removal
from workers.probes.backend.survey import Survey, runs_as, take_survey
from workers.probes.backend.unverified import with_more
from workers.probes.events import BackendKnown, ImagePrepared, Notice, NotVerified, Report
from workers.probes.load.hanging import HangWatch
from workers.probes.timing.garbage import collector_paused
from workers.probes.timing.holder import GRACE_SECONDS
from workers.probes.timing.stopwatch import (
    DeadlinePassed,
    Halt,
    Halted,
    Stopwatch,
    cause_in,
    cause_of,
    now_ns,
    untimed,
)
from workers.probes.timing.trial import Trial

T = TypeVar("T")

CHECK_SECONDS = 20
# Settling, dropping a cache or closing. Deleting a large unpacked image is the slowest.
HOUSEKEEPING_SECONDS = 120
# Converting or pulling an image of several gigabytes.
PREPARE_SECONDS = 1800
PINGS = 7


class UnsoundHarness(DriverError):
    """It ends the run, and is no failure of a backend's."""


class OutOfThreads(UnsoundHarness):
    pass


@contextmanager
def starting_threads(for_what: str) -> Iterator[None]:
    """Raises `OutOfThreads` if the host refuses one. Python says so with a plain `RuntimeError`."""
    try:
        yield
    except RuntimeError as error:
        if "can't start new thread" not in str(error):
            raise
        raise OutOfThreads(
            f"this host could not start the threads for {for_what} at once; "
            "lower the concurrency, or raise its limit on processes"
        ) from error


class ProbedBackend:
    def __init__(
        self,
        name: str,
        driver: AnyDriver,
        halt: Halt,
        bytes_served: Callable[[], int] | None = None,
        report: Report = lambda event: None,
    ) -> None:
        self.name = name
        self.driver = driver
        self.halt = halt
        self._bytes_served = bytes_served if driver.uses_store else None
        self.facts = BackendFacts(own_image=not driver.uses_store, remote=driver.runs_elsewhere)
        self.image: Image | None = None
        self.images_used: set[str] = set()
        self.fetch_allowance_seconds = 0.0
        """Added to a cold trial's deadline, so that a slow link is not taken for a hang."""
        self._refused: dict[Ability, str] = {}
        self.untouched_rewards: dict[tuple[str, str], float | None] = {}
        """By image and verifier: the reward before any step."""
        self.usual_seconds: dict[Case, float] = {}
        """By case: how long a trial's operations took in its warm-up."""
        self.surveyed: Survey | None = None
        self._has_network: bool | None = False
        self._user_checked: set[str] = set()
        self._prepared: set[str] = set()
        self._report = report
        self._shared: BackendKnown | None = None
        self.hangs = HangWatch()
        self.removal = Removal(driver, halt, lambda text: report(Notice(f"{name}: {text}")))

    def untimed(self, call: Callable[[], T], seconds: float = HOUSEKEEPING_SECONDS) -> T:
        return untimed(call, self.halt, seconds)

    def learn(self, **facts: Any) -> None:
        self.facts = self.facts.model_copy(update=facts)

    def note(self, treatment: Treatment) -> None:
        self.learn(treatments=tuple(dict.fromkeys((*(self.facts.treatments or ()), treatment))))

    def weigh_disk(self) -> int | None:
        """A figure that the driver will not give is no fault of the backend's."""
        with suppress(Exception):
            return None if self.facts.remote else self.untimed(self.driver.disk_bytes, CHECK_SECONDS)
        return None

    def check(self) -> None:
        self.untimed(self.driver.check, CHECK_SECONDS)

    def prepare(self, image: Image) -> None:
        """Make `image` the one that sandboxes start from, and note what its first preparation cost."""
        if self.image == image or (self.image and not self.driver.takes_images):
            return
        self.image = None
        bytes_before, started_ns = self.bytes_fetched(), now_ns()
        try:
            self.untimed(partial(self.driver.prepare, image), PREPARE_SECONDS)
        except DeadlinePassed as error:
            raise DriverError(cause_in(self.driver, "", error)) from error
        cost = Preparation(
            image=image.name,
            digest=image.digest,
            unpacked_bytes=image.unpacked_bytes,
            seconds=(now_ns() - started_ns) / 1e9,
            bytes_fetched=self.bytes_fetched() - bytes_before,
            first=not self._prepared,
        )
        self.image = image
        if cost.first:
            self._describe()
        if self.driver.takes_images and image.name not in self._prepared:
            self._prepared.add(image.name)
            # At once: if this run ends early, the next must still not take the image for a new one.
            if cost.first:
                self.learn(preparations=(cost,))
                self.share_news()
            else:
                self._report(ImagePrepared(self.name, cost))

    def set_network(self, wanted: bool) -> None:
        """The driver hears only of changes, so one that knows of no networks is never asked."""
        if wanted != self._has_network:
            self._has_network = None  # unknown, should the call fail
            self.untimed(partial(self.driver.set_network, wanted))
            self._has_network = wanted

    def survey(self, trial: Trial) -> Survey:
        """Asks once. Where the driver knows its limits, its word stands."""
        if self.surveyed is None:
            self.surveyed = found = take_survey(trial)
            self.learn(
                cpus_seen=self.facts.cpus_seen or found.cpus,
                memory_mb_seen=self.facts.memory_mb_seen or found.memory_mb,
            )
            if found.sees_host:
                self.note(Treatment.NO_ISOLATION)
        return self.surveyed

    def lacks(self, ability: Ability) -> str | None:
        return self.driver.why_not(ability) or self._refused.get(ability)

    def exercise(self, ability: Ability, call: Callable[[], object]) -> None:
        """Unless it lacks the ability, which a remote server may say only when asked."""
        if not self.lacks(ability):
            try:
                call()
            except Unsupported as refusal:
                self._refused[ability] = str(refusal)

    @property
    def owes_user_check(self) -> bool:
        image = self.image if self.driver.uses_store else None
        return bool(image and image.user and image.name not in self._user_checked)

    def check_user(self, trial: Trial) -> None:
        """Once for each image with a USER. Asking the sandbox also covers drivers that know of no users."""
        if not self.owes_user_check:
            return
        assert self.image and self.image.user
        if not runs_as(trial, self.image.user.uid):
            self.note(Treatment.USER_IGNORED)
        self._user_checked.add(self.image.name)

    def run_trials(
        self, script: Callable[[Trial], object], deadline_seconds: float, count: int = 1
    ) -> list[Trial]:
        """Let `count` trials follow the script side by side, then verify their teardown."""
        names = [self.driver.site.prefix + secrets.token_hex(5) for _ in range(count)]
        # Trials that overlap cannot tell whose bytes were whose.
        bytes_served = self._bytes_served if count == 1 else None
        trials = [Trial(self.driver, name, self.halt, deadline_seconds, bytes_served) for name in names]
        with self.removal.watching(trials), collector_paused():
            _live_side_by_side(trials, script)
        return trials

    def settle_after(self, trials: list[Trial]) -> None:
        """What a backend that does not settle still had to do may be part of their teardown."""
        if fault := self.settle():
            for trial in trials:
                trial.unverified.setdefault(Check.TEARDOWN, fault)

    def note_unverified(self, more: Iterable[NotVerified]) -> None:
        self.learn(unverified=with_more(self.facts.unverified, more))

    def note_stop(self, case: Case, reason: str) -> None:
        self.learn(refusals={**self.facts.refusals, str(case): reason})

    def settle(self) -> str:
        """After a turn. Returns what went wrong, or a blank."""
        try:
            self.untimed(self.driver.settle)
        except Halted:
            raise
        except Exception as error:
            return f"its background work did not finish after the round: {cause_of(error)}"
        return ""

    def close(self, halt: Halt | None = None) -> str:
        """Leave nothing behind, unless `halt` is pulled. Returns what went wrong, or a blank."""
        was_stopped = self.halt.pulled
        self.removal.halt = halt or Halt()
        faults = []
        for step in (self.removal.sweep, partial(self._close_driver, was_stopped)):
            try:
                step()
            except Halted:
                faults.append("its clean-up was cut short")
            except Exception as error:
                faults.append(cause_of(error))
        return "; ".join(dict.fromkeys(faults))

    def share_news(self) -> None:
        """Report what is known of the backend, if that has changed."""
        leaked = sorted(self.removal.leaked)
        self.learn(leaked_sandboxes=len(leaked), leaked_names=tuple(leaked[:MOST_NAMED]))
        is_verified = self.removal.can_list and not self.facts.has_unverified_teardowns
        news = BackendKnown(self.name, self.facts, is_verified)
        if news != self._shared:
            self._shared = news
            self._report(news)

    def bytes_fetched(self) -> int:
        return self._bytes_served() if self._bytes_served else 0

    def _close_driver(self, was_stopped: bool) -> None:
        if self.removal.halt.pulled:  # or the programs that it started would outlive us
            return untimed(self.driver.close, Halt(), GRACE_SECONDS)
        seconds = PATIENCE_SECONDS if was_stopped else HOUSEKEEPING_SECONDS
        with self.removal.waiting_for(f"it to shut down, up to {seconds} s"):
            return self.removal.patiently(self.driver.close, seconds)

    def _describe(self) -> None:
        said = self.untimed(self.driver.describe)
        self.learn(
            version=said.version,
            emulated_cpu=said.emulated_cpu,
            treatments=said.treatments,
            cpus_seen=self.facts.cpus_seen or said.cpus,
            memory_mb_seen=self.facts.memory_mb_seen or said.memory_mb,
        )
        if self.facts.remote and self.facts.round_trip_ms is None:
            with suppress(Unsupported):
                self.learn(round_trip_ms=statistics.median(self._ping_ms() for _ in range(PINGS)))

    def _ping_ms(self) -> float:
        with Stopwatch(self.halt, CHECK_SECONDS) as stopwatch:
            timing = stopwatch.time(self.driver.ping)
        if timing.error:
            raise timing.error
        return (timing.ended_ns[0] - timing.started_ns) / 1e6


def _live_side_by_side(trials: list[Trial], script: Callable[[Trial], object]) -> None:
    """No script begins until every trial has its threads: under load, it would wait for ever for the rest."""
    all_have_threads = Barrier(len(trials))

    def when_all_can(trial: Trial) -> None:
        try:
            all_have_threads.wait()
        except BrokenBarrierError:  # whoever broke it raises the cause
            return
        script(trial)

    def live(trial: Trial) -> None:
        try:
            trial.live(when_all_can)
        except RuntimeError:
            all_have_threads.abort()
            raise

    with starting_threads(f"{len(trials)} trials"), ThreadPoolExecutor(len(trials)) as threads:
        try:
            for life in [threads.submit(live, trial) for trial in trials]:
                life.result()
        except RuntimeError:
            all_have_threads.abort()
            raise
