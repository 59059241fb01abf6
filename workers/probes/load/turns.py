"""One backend's turn in a round: getting it ready, its trials or window, and what becomes of a failure."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from measurements.recorded.conditions import HostCpu
from measurements.samples import Case, Sample, Status
from measurements.scenarios import Load
from measurements.text import storable
from workers.drivers.contract import Image, Unsupported
from workers.probes.backend.probed import ProbedBackend
from workers.probes.backend.removal import STILL_LISTED
from workers.probes.events import (
    Notice,
    NotSupported,
    SamplesTaken,
    TeardownsFailed,
    WindowProgress,
)
from workers.probes.host import counting_cpu
from workers.probes.load.crew import Seat
from workers.probes.load.hanging import STOPPED, KeepsTimingOut
from workers.probes.load.window import Turn, Window
from workers.probes.scenarios.base import NotForThisImage, Scenario
from workers.probes.timing.causes import DeadlinePassed, UnsoundHarness, cause_of
from workers.probes.timing.halt import Halted
from workers.probes.timing.operation import KEPT_CHARACTERS, reason_in

if TYPE_CHECKING:
    from workers.probes.load.rounds import Rounds

PROGRESS_SECONDS = 10


@dataclass
class Turns:
    """Those of one backend in one case."""

    backend: ProbedBackend
    scenario: Scenario[Any]
    run: "Rounds"
    _warmed_on: Image | None = None
    _warm_up_error: str = ""
    """Stands until a trial has done what the warm-up did not."""
    _are_over: bool = False
    _has_trials: bool = False
    _unsupported_metrics: dict[str, str] = field(default_factory=dict)

    def go_on(self) -> bool:
        """Whether it is to have another. It says so once if the backend has been stopped."""
        backend, case = self.backend, self.scenario.case
        if not self._are_over and backend.hangs.has_stopped(case):
            self._are_over = True
            backend.note_stop(case, STOPPED)
            self.run.report(Notice(f"{case} on {backend.name}: {STOPPED}"))
        return not self._are_over

    def take(self, round: int, host_busy: float | None) -> list[Sample]:
        """Returns the samples that have not been reported, as a window's have."""
        if not self.go_on():
            return []
        samples = self._take(round, host_busy)
        self.backend.hangs.note(samples)
        self.backend.hangs.end_turn(self.scenario.case)
        self.go_on()
        return samples

    def report_what_was_learnt(self) -> None:
        self.backend.share_news()
        metrics = self.scenario.unsupported_metrics(self.backend)
        if metrics != self._unsupported_metrics:
            self._unsupported_metrics = metrics
            self.run.report(NotSupported(self.backend.name, self.scenario.case, metrics=metrics))

    def _take(self, round: int, host_busy: float | None) -> list[Sample]:
        backend, scenario = self.backend, self.scenario
        image = self.run.images[round % len(self.run.images)]
        image_name = image.name if backend.driver.takes_images else ""
        if (reason := scenario.needs_new_image(backend)) and image.name in backend.images_used:
            # Stands only if no round gives this case a sample.
            self._not_supported(f"{reason}, and it has already used every image in this run")
            return []
        try:
            self._set_up(image)
            backend.untimed(backend.flush_disk)
            if not scenario.case.kind.in_windows:
                return self._take_trials(round, image_name, host_busy)
            self._take_window(round, image_name, host_busy)
        except (Halted, UnsoundHarness):
            raise
        except KeepsTimingOut:
            pass
        except NotForThisImage:
            self._not_supported("it can run none of the tasks")
        except Unsupported as refusal:
            self._refuse(round, reason_in(refusal))
        except Exception as error:
            return [self._failure_outside_the_timer(error, round, image_name)]
        finally:
            backend.images_used.add(image.name)
        return []

    def _set_up(self, image: Image) -> None:
        backend, scenario = self.backend, self.scenario
        scenario.get_ready(backend, image)
        if scenario.needs_new_image(backend):
            backend.learn(first_use=True)
            return
        if self._warmed_on != backend.image:
            self._warm_up_error = storable(scenario.warm_up(backend))[:KEPT_CHARACTERS]
            self._warmed_on = backend.image
        backend.untimed(backend.driver.settle)
        if scenario.case.cache == "cold":
            backend.untimed(backend.driver.drop_cache)

    def _take_trials(self, round: int, image: str, host_busy: float | None) -> list[Sample]:
        trials = self.scenario.turn(self.backend)
        self.backend.settle_after(trials)
        self._has_trials = True
        self.backend.note_unverified(each for one in trials if not one.fault for each in one.not_verified)
        trials.sort(key=lambda trial: trial.operations[0].timing.started_ns)
        shared = {"round": round, "image": image, "warm_up_error": self._warm_up_error}
        if any(trial.did_its_work for trial in trials):
            self._warm_up_error = ""
        numbers = self.run.trial_numbers
        return [each for trial in trials for each in trial.samples(host_busy, trial=next(numbers), **shared)]

    def _take_window(self, round: int, image: str, host_busy: float | None) -> None:
        backend, run, began = self.backend, self.run, time.monotonic()
        scenario, told_at = self.scenario.as_planned(backend), began

        def send(samples: list[Sample], in_flight: int) -> None:
            nonlocal told_at
            run.require_sound_harness()
            if samples:
                self._has_trials = True
                run.report(SamplesTaken(backend.name, scenario.case, samples))
            run.watch_window()
            backend.hangs.note(samples)
            if in_flight:
                backend.hangs.require_answers(scenario.deadline_seconds(backend))
            if (now := time.monotonic()) - told_at > PROGRESS_SECONDS:
                told_at, load = now, _load_text(scenario, run.crew.seat, in_flight, now - began)
                run.report(WindowProgress(f"{scenario.case} on {backend.name}: {load}"))

        start = run.crew.open_window(scenario.case, round, scenario.settings.window_seconds)
        turn = Turn(
            run.seed, round, image, run.trial_numbers, send, host_busy, self._warm_up_error, run.crew, start
        )
        window = Window(backend, turn, scenario.deadline_seconds(backend))
        try:
            # The CPU time of only some rounds would be divided among the rollouts of all.
            is_resumed = run.progress.rounds_by_case.get(scenario.case)
            with nullcontext() if is_resumed else _noting_host_cpu(backend, scenario.case):
                window.run(scenario.load)
            listed = window.verify()
            self._warm_up_error = turn.warm_up_error
        except Exception:
            backend.note_unverified(window.not_verified)
            raise
        failed = TeardownsFailed(backend.name, scenario.case, round, STILL_LISTED, listed, run.crew.seat.host)
        for found in run.crew.close_window([*([failed] if listed else []), *window.not_verified]):
            if isinstance(found, TeardownsFailed):
                run.report(found)
            else:
                backend.note_unverified([found])

    def _failure_outside_the_timer(self, error: Exception, round: int, image: str) -> Sample:
        self._has_trials = True
        if isinstance(error, DeadlinePassed) or isinstance(error.__cause__, DeadlinePassed):
            self.backend.hangs.note_timeout()
        return Sample(
            next(self.run.trial_numbers),
            "startup",
            Status.FAILED,
            round=round,
            started_at=datetime.now(UTC),
            error=storable(f"outside the timer: {cause_of(error)}"),
            image=image,
            age_ms=0 if self.scenario.case.kind.in_windows else None,
        )

    def _refuse(self, round: int, reason: str) -> None:
        self._are_over = True
        if self._has_trials:
            refusal = f"it refused round {round + 1}, so any later rounds were skipped: {reason}"
            self.backend.note_stop(self.scenario.case, refusal)
        else:
            self._not_supported(reason)

    def _not_supported(self, reason: str) -> None:
        self.run.report(NotSupported(self.backend.name, self.scenario.case, reason))


def _load_text(scenario: Scenario[Any], seat: Seat, in_flight: int, after_seconds: float) -> str:
    seconds = scenario.settings.window_seconds
    whose = f" from {seat.host}, one of {seat.of} hosts," if seat.of > 1 else ""
    is_timed = after_seconds <= seconds and not scenario.case.is_replay
    window = f" of a {seconds:,.0f} s window" if is_timed else ""
    return f"{in_flight:,} in flight{whose} after {after_seconds:,.0f} s{window}"


def _noting_host_cpu(backend: ProbedBackend, case: Case) -> AbstractContextManager[None]:
    if backend.facts.remote or case.kind.load is not Load.IN_FLIGHT:
        return nullcontext()
    known = backend.facts.host_cpu
    return counting_cpu(
        known.get(str(case), HostCpu()), lambda cpu: backend.learn(host_cpu=known | {str(case): cpu})
    )
