"""A backend as the probe holds it: its driver, and what is learnt about it."""

import os
import secrets
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from measurements.recorded.conditions import BackendFacts, Check, Preparation, Treatment, Unverified
from measurements.recorded.leaks import MOST_NAMED
from measurements.samples import Case
from measurements.text import storable
from workers.drivers.contract import Ability, AnyDriver, DriverError, Image, Unsupported
from workers.probes.backend.removal import HOUSEKEEPING_SECONDS, Removal
from workers.probes.backend.survey import Survey, runs_as, take_survey
from workers.probes.backend.unverified import with_more
from workers.probes.events import BackendKnown, ImagePrepared, Notice, Report
from workers.probes.load.hanging import HangWatch
from workers.probes.load.together import live_together
from workers.probes.timing.causes import NEWS_SECONDS, DeadlinePassed, cause_of
from workers.probes.timing.halt import Halt, Halted, untimed
from workers.probes.timing.stopwatch import Stopwatch, median_ms, now_ns
from workers.probes.timing.trial import Script, Trial

T = TypeVar("T")

CHECK_SECONDS = 20
PINGS = 7
# Converting or pulling an image of several gigabytes.
PREPARE_SECONDS = 1800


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

    def preparing(self, image: Image, call: Callable[[], T]) -> T:
        """A call that may take many minutes. Meanwhile it says so, with whatever the driver knows."""
        began_ns = now_ns()

        def remind() -> None:
            waited = (
                f"after {(now_ns() - began_ns) / 1e9:,.0f} s, of at most {PREPARE_SECONDS / 60:.0f} minutes"
            )
            words = [f"{self.name}: still preparing {image.name} {waited}", self._news_of_preparing()]
            self._report(Notice(storable("; ".join(filter(None, words)))))

        try:
            return untimed(call, self.halt, PREPARE_SECONDS, remind)
        except DeadlinePassed as error:
            raise DriverError(cause_of(error, self._news_of_preparing())) from error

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
        self.preparing(image, partial(self.driver.prepare, image))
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

    async def survey(self, trial: Trial) -> Survey:
        """Asks once. Where the driver knows its limits, its word stands, but not on isolation."""
        if self.surveyed is None:
            self.surveyed = found = await take_survey(trial)
            self.learn(
                cpus_seen=self.facts.cpus_seen or found.cpus,
                memory_mb_seen=self.facts.memory_mb_seen or found.memory_mb,
                isolation=found.isolation or self.facts.isolation,
            )
            if found.sees_host:
                self.note(Treatment.NO_ISOLATION)
        return self.surveyed

    def lacks(self, ability: Ability) -> str | None:
        return self.driver.why_not(ability) or self._refused.get(ability)

    async def exercise(self, ability: Ability, call: Callable[[], Awaitable[object]]) -> None:
        """Unless it lacks the ability, which a remote server may say only when asked."""
        if not self.lacks(ability):
            try:
                await call()
            except Unsupported as refusal:
                self._refused[ability] = str(refusal)

    @property
    def owes_user_check(self) -> bool:
        image = self.image if self.driver.uses_store else None
        return bool(image and image.user and image.name not in self._user_checked)

    async def check_user(self, trial: Trial) -> None:
        """Once for each image with a USER. Asking the sandbox also covers drivers that know of no users."""
        if not self.owes_user_check:
            return
        assert self.image and self.image.user
        if not await runs_as(trial, self.image.user.uid):
            self.note(Treatment.USER_IGNORED)
        self._user_checked.add(self.image.name)

    def run_trials(self, script: Script, deadline_seconds: float, count: int = 1) -> list[Trial]:
        """Let `count` trials follow the script side by side, then verify their teardown."""
        names = [self.driver.site.prefix + secrets.token_hex(5) for _ in range(count)]
        # Trials that overlap cannot tell whose bytes were whose.
        bytes_served = self._bytes_served if count == 1 else None
        stopwatch = Stopwatch(self.halt)
        trials = [Trial(self.driver, name, stopwatch, deadline_seconds, bytes_served) for name in names]
        with self.removal.watching(trials):
            stopwatch.run(partial(live_together, trials, script))
        return trials

    def flush_disk(self) -> None:
        """Unmounting an overlay flushes its whole file system, so a teardown would pay for others' writes."""
        if self.driver.uses_store and not self.facts.remote:
            os.sync()

    def settle_after(self, trials: list[Trial]) -> None:
        """What a backend that does not settle still had to do may be part of their teardown."""
        if fault := self.settle():
            for trial in trials:
                trial.unverified.setdefault(Check.TEARDOWN, fault)

    def note_unverified(self, more: Iterable[Unverified]) -> None:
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
        return self.removal.sweep_and_close(halt or Halt())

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

    def _news_of_preparing(self) -> str:
        with suppress(Exception):  # news that it will not give is no fault of the backend's
            return " ".join(self.untimed(partial(self.driver.why_waiting, ""), NEWS_SECONDS).split())
        return ""

    def _describe(self) -> None:
        said = self.untimed(self.driver.describe)
        self.learn(
            version=said.version,
            emulated_cpu=said.emulated_cpu,
            treatments=said.treatments,
            cpus_seen=self.facts.cpus_seen or said.cpus,
            memory_mb_seen=self.facts.memory_mb_seen or said.memory_mb,
            isolation=self.facts.isolation or said.isolation,
        )
        if self.facts.remote and self.facts.round_trip_ms is None:
            with suppress(Unsupported):
                self.learn(round_trip_ms=median_ms(self.driver.ping, PINGS, self.halt, CHECK_SECONDS))
