"""A backend as the probe holds it: its driver, its sandboxes' names, and what is learnt about it."""

import gc
import secrets
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Barrier
from typing import Any, TypeVar

from measurements.conditions import BackendFacts, Preparation
from workers.drivers.contract import Ability, AnyDriver, DriverError, Image, Unsupported
from workers.probes.stopwatch import Halt, Halted, Stopwatch, cause_of, now_ns, untimed
from workers.probes.trial import Trial

T = TypeVar("T")

CHECK_SECONDS = 20
# Listing, settling, dropping a cache or closing. Deleting a large unpacked image is the slowest.
HOUSEKEEPING_SECONDS = 120
# Converting or pulling an image of several gigabytes.
PREPARE_SECONDS = 1800
PINGS = 7

_SURVEY = (
    "echo cpus $(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN);"
    " read _ kilobytes _ < /proc/meminfo && echo memory $((kilobytes / 1024))"
)


class OutOfThreads(DriverError):
    """The host limits the harness, which is no failure of a backend's."""


class ProbedBackend:
    def __init__(
        self, name: str, driver: AnyDriver, halt: Halt, bytes_served: Callable[[], int] | None = None
    ) -> None:
        self.name = name
        self.driver = driver
        self.halt = halt
        self._bytes_served = bytes_served if driver.uses_store else None
        self.facts = BackendFacts(own_image=not driver.uses_store, remote=driver.remote)
        self.image: Image | None = None
        self.images_used: set[str] = set()
        self.teardown_verified = False
        self.fetch_allowance_seconds = 0.0
        """Added to a cold trial's deadline, so that a slow link is not taken for a hang."""
        self.refused: dict[Ability, str] = {}
        self.untouched_rewards: dict[str, float | None] = {}
        """By image: what the episode's verifier gives before any step."""
        self._surveyed = False
        # Where the driver cannot list sandboxes, this file is the only way to find them after a crash.
        self._journal = driver.site.folder / "requested-sandboxes"

    def untimed(self, call: Callable[[], T], seconds: float = HOUSEKEEPING_SECONDS) -> T:
        return untimed(call, self.halt, seconds)

    def learn(self, **facts: Any) -> None:
        self.facts = self.facts.model_copy(update=facts)

    def check(self) -> None:
        self.untimed(self.driver.check, CHECK_SECONDS)

    def prepare(self, image: Image) -> None:
        """Make `image` the one that sandboxes start from, and note what its first preparation cost."""
        if self.image == image or (self.image and not self.driver.takes_images):
            return
        self.image = None
        bytes_before, started_ns = self.bytes_fetched(), now_ns()
        self.untimed(partial(self.driver.prepare, image), PREPARE_SECONDS)
        cost = Preparation(
            image=image.name,
            digest=image.digest,
            unpacked_bytes=image.unpacked_bytes,
            seconds=(now_ns() - started_ns) / 1e9,
            bytes_fetched=self.bytes_fetched() - bytes_before,
            first=not self.facts.preparations,
        )
        self.image = image
        known = self.facts.preparations
        if not known:
            self._describe()
        if self.driver.takes_images and image.name not in [each.image for each in known]:
            self.learn(preparations=(*known, cost))

    def survey(self, trial: Trial) -> None:
        """Once, where the driver does not know its limits: ask a sandbox what it sees."""
        if self._surveyed:
            return
        self._surveyed = True
        output = trial.ask(_SURVEY, "the sandbox's size could not be read").output
        seen = {
            words[0]: int(words[1])
            for words in map(bytes.split, output.splitlines())
            if len(words) == 2 and words[1].isdigit() and len(words[1]) < 10
        }
        self.learn(
            cpus_seen=self.facts.cpus_seen or seen.get(b"cpus"),
            memory_mb_seen=self.facts.memory_mb_seen or seen.get(b"memory"),
        )

    def run_trials(
        self, script: Callable[[Trial], object], deadline_seconds: float, count: int = 1
    ) -> list[Trial]:
        """Let `count` trials follow the script side by side, then verify their teardown."""
        names = [self.driver.site.prefix + secrets.token_hex(5) for _ in range(count)]
        # Trials that overlap cannot tell whose bytes were whose.
        bytes_served = self._bytes_served if count == 1 else None
        trials = [Trial(self.driver, name, self.halt, deadline_seconds, bytes_served) for name in names]
        self._journal.parent.mkdir(parents=True, exist_ok=True)
        self._journal.write_text("\n".join(names))
        gc.disable()  # a collection would land inside somebody's timer
        try:
            _live_side_by_side(trials, script)
        finally:
            gc.enable()
            self._journal.unlink(missing_ok=True)
        self._verify_teardown(trials)
        return trials

    def settle_after(self, trials: list[Trial]) -> None:
        """A backend that does not settle fails the trials' last operations. Their other samples stand."""
        try:
            self.untimed(self.driver.settle)
        except Halted:
            raise
        except Exception as error:
            for trial in trials:
                trial.fail_afterwards(f"it did not settle after its turn: {cause_of(error)}")

    def sweep(self) -> None:
        """Destroy this backend's leftovers, and only those. Raises if any stay."""
        leftovers = self._leftovers()
        if leftovers is None and self._journal.exists():
            leftovers = self._journal.read_text().split()
        self._destroy(leftovers or [])
        self._journal.unlink(missing_ok=True)
        if leftovers and (staying := self._leftovers()):
            raise DriverError(f"sandboxes could not be removed: {', '.join(staying)}")

    def close(self) -> str:
        """Leave nothing behind, even after a halt. Returns what went wrong, or a blank."""
        self.halt = Halt()
        faults = []
        for step in (self.sweep, partial(self.untimed, self.driver.close)):
            try:
                step()
            except Exception as error:
                faults.append(cause_of(error))
        return "; ".join(faults)

    def bytes_fetched(self) -> int:
        return self._bytes_served() if self._bytes_served else 0

    def _describe(self) -> None:
        said = self.untimed(self.driver.describe)
        self.learn(
            version=said.version,
            emulated_cpu=said.emulated_cpu,
            treatments=said.treatments,
            cpus_seen=self.facts.cpus_seen or said.cpus,
            memory_mb_seen=self.facts.memory_mb_seen or said.memory_mb,
        )
        if self.driver.remote and self.facts.round_trip_ms is None:
            with suppress(Unsupported):
                self.learn(round_trip_ms=statistics.median(self._ping_ms() for _ in range(PINGS)))

    def _ping_ms(self) -> float:
        with Stopwatch(self.halt, CHECK_SECONDS) as stopwatch:
            timing = stopwatch.time(self.driver.ping)
        if timing.error:
            raise timing.error
        return (timing.ended_ns[0] - timing.started_ns) / 1e6

    def _leftovers(self) -> list[str] | None:
        names = self.untimed(self.driver.leftovers, CHECK_SECONDS)
        return None if names is None else [name for name in names if name.startswith(self.driver.site.prefix)]

    def _destroy(self, names: list[str]) -> None:
        for name in names:
            with suppress(Exception):  # whoever asked lists them again
                untimed(partial(self.driver.destroy, name), Halt(), CHECK_SECONDS)

    def _verify_teardown(self, trials: list[Trial]) -> None:
        try:
            leftovers = self._leftovers()
            self.teardown_verified = leftovers is not None
            # A leak would otherwise burden every later trial.
            self._destroy(leftovers or [])
            listed = set(leftovers or [])
            failed, cause = (
                [trial for trial in trials if trial.requested & listed],
                "still listed after teardown",
            )
        except Halted:
            raise
        except Exception as error:
            failed, cause = trials, f"teardown could not be verified: {cause_of(error)}"
        for trial in failed:
            trial.fail_afterwards(cause)


def _live_side_by_side(trials: list[Trial], script: Callable[[Trial], object]) -> None:
    """No script begins until every trial has its threads: under load, it would wait for ever for the rest."""
    all_have_threads = Barrier(len(trials))

    def when_all_can(trial: Trial) -> None:
        all_have_threads.wait()
        script(trial)

    def live(trial: Trial) -> None:
        try:
            trial.live(when_all_can)
        except RuntimeError:
            all_have_threads.abort()
            raise

    with ThreadPoolExecutor(len(trials)) as threads:
        try:
            for life in [threads.submit(live, trial) for trial in trials]:
                life.result()
        except RuntimeError as error:
            all_have_threads.abort()
            raise OutOfThreads(f"this host refused the threads for {len(trials)} trials at once") from error
