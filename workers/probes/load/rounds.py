"""Takes ready backends through a suite's stages, in interleaved rounds."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from math import ceil
from random import Random
from typing import Any

from measurements.conditions import HostCpu
from measurements.samples import Case, Sample, Status
from measurements.scenarios import Load
from measurements.text import storable
from workers.drivers.contract import Image, Unsupported
from workers.probes.backend.probed import ProbedBackend, UnsoundHarness
from workers.probes.backend.removal import STILL_LISTED
from workers.probes.events import (
    Notice,
    NotSupported,
    NotVerified,
    Report,
    RoundBegun,
    RoundDone,
    RoundsPlanned,
    SamplesTaken,
    TeardownsFailed,
    WindowProgress,
)
from workers.probes.host import busy_share, counting_cpu
from workers.probes.load.crew import Crew
from workers.probes.load.hanging import STOPPED, KeepsTimingOut
from workers.probes.load.window import Turn, Window
from workers.probes.scenarios.base import NotForThisImage, Scenario
from workers.probes.scenarios.stages import Stage
from workers.probes.timing.operation import KEPT_CHARACTERS, reason_in
from workers.probes.timing.stopwatch import DeadlinePassed, Halted, cause_of

# Enough for a steady mean, and they add at most half a second to a stage.
MOST_IDLE_PAUSES = 10
PROGRESS_SECONDS = 10


@dataclass
class _Participant:
    """One backend in one case."""

    backend: ProbedBackend
    scenario: Scenario[Any]
    warmed_on: Image | None = None
    warm_up_error: str = ""
    """Stands until a trial has done what the warm-up did not."""
    refused: bool = False
    has_trials: bool = False
    unsupported_metrics: dict[str, str] = field(default_factory=dict)


@dataclass
class Rounds:
    backends: list[ProbedBackend]
    images: list[Image]
    report: Report
    seed: int
    trials: int | None = None
    """Overrides every scenario's count of rounds."""
    require_sound_harness: Callable[[], None] = lambda: None
    """Raises if a round's failures would be ours and not the backends'."""
    read_host_busy: Callable[[], float | None] = busy_share
    watch_window: Callable[[], None] = lambda: None
    """Called a few times a second during a window. It may end the window by raising `UnsoundHarness`."""
    crew: Crew = field(default_factory=Crew)

    def __post_init__(self) -> None:
        # Hosts that share a run share no number.
        self._trial_numbers = count(1 + self.crew.place.index, self.crew.place.of)

    def measure(self, stages: list[Stage]) -> None:
        order = Random(self.seed)
        if any(_needs_first_use(backend, stage) for backend in self.backends for stage in stages):
            # Any other stage would use up the images that are new to that backend.
            stages = sorted(stages, key=lambda stage: stage[0].case.cache != "cold")
        planned = [(stage, participants) for stage in stages if (participants := self._admit(stage))]
        self.report(RoundsPlanned(sum(self._rounds_of(stage) for stage, _ in planned)))
        done = count(1)
        for stage, participants in planned:
            rounds = self._rounds_of(stage)
            for round in range(rounds):
                # The backends have settled and the last round is stored, so what runs now is not ours.
                host_busy = None if round % ceil(rounds / MOST_IDLE_PAUSES) else self.read_host_busy()
                self.report(RoundBegun(f"{_title(stage)}: round {round + 1} of {rounds}", round + 1, rounds))
                samples = {
                    (each.backend.name, each.scenario.case): self._take_turn(each, round, host_busy)
                    for each in order.sample(participants, len(participants))
                }
                self.require_sound_harness()
                self._report_what_was_learnt(participants)
                self.report(RoundDone(next(done), samples, ends_stage=round == rounds - 1))

    def take_one_turn(self, backend: ProbedBackend, scenario: Scenario[Any], round: int) -> list[Sample]:
        """For a caller that chooses each round from the last, and reports its end itself."""
        if reason := scenario.why_not(backend, self.images):
            self.report(NotSupported(backend.name, scenario.case, reason))
            return []
        participant = _Participant(backend, scenario)
        samples = self._take_turn(participant, round, self.read_host_busy())
        self.require_sound_harness()
        self._report_what_was_learnt([participant])
        return samples

    def _rounds_of(self, stage: Stage) -> int:
        return self.trials or max(int(stage[0].settings.rounds), len(self.images))

    def _admit(self, stage: Stage) -> list[_Participant]:
        participants = []
        for listed in stage:
            for backend in self.backends:
                scenario = listed.adapted_to(backend, self.images)
                reason = scenario.why_not(backend, self.images)
                if not reason and not (_has_first_uses(backend) and len(self.images) > 1):
                    reason = scenario.needs_new_image(backend)
                if reason:
                    self.report(NotSupported(backend.name, scenario.case, reason))
                else:
                    participants.append(_Participant(backend, scenario))
        return participants

    def _take_turn(self, participant: _Participant, round: int, host_busy: float | None) -> list[Sample]:
        backend, case = participant.backend, participant.scenario.case
        samples: list[Sample] = []
        if not (participant.refused or backend.hangs.has_stopped(case)):
            samples = self._run_turn(participant, round, host_busy)
            backend.hangs.note(samples)
            backend.hangs.end_turn(case)
        if backend.hangs.has_stopped(case) and not participant.refused:
            participant.refused = True
            backend.note_stop(case, STOPPED)
            self.report(Notice(f"{case} on {backend.name}: {STOPPED}"))
        return samples

    def _run_turn(self, participant: _Participant, round: int, host_busy: float | None) -> list[Sample]:
        backend, scenario = participant.backend, participant.scenario
        image = self.images[round % len(self.images)]
        image_name = image.name if backend.driver.takes_images else ""
        if (reason := scenario.needs_new_image(backend)) and image.name in backend.images_used:
            # Stands only if no round gives this case a sample.
            self.report(
                NotSupported(
                    backend.name, scenario.case, f"{reason}, and it has already used every image in this run"
                )
            )
            return []
        try:
            self._set_up(participant, image)
            if scenario.case.kind.in_windows:
                self._take_window(participant, round, image_name, host_busy)
                return []
            trials = scenario.turn(backend)
            backend.settle_after(trials)
        except (Halted, UnsoundHarness):
            raise
        except KeepsTimingOut:
            return []
        except NotForThisImage:
            self.report(NotSupported(backend.name, scenario.case, "it can run none of the tasks"))
            return []
        except Unsupported as refusal:
            participant.refused = True
            self._report_refusal(participant, round, reason_in(refusal))
            return []
        except Exception as error:
            participant.has_trials = True
            if isinstance(error, DeadlinePassed) or isinstance(error.__cause__, DeadlinePassed):
                backend.hangs.note_timeout()
            cause = storable(f"outside the timer: {cause_of(error)}")
            failure = Sample(next(self._trial_numbers), "startup", Status.FAILED, round=round, error=cause)
            age_ms = 0 if scenario.case.kind.in_windows else None
            return [replace(failure, started_at=datetime.now(UTC), image=image_name, age_ms=age_ms)]
        finally:
            backend.images_used.add(image.name)
        participant.has_trials = True
        backend.note_unverified(each for trial in trials if not trial.fault for each in trial.not_verified)
        trials.sort(key=lambda trial: trial.operations[0].timing.started_ns)
        warm_up_error = participant.warm_up_error
        if any(trial.did_its_work for trial in trials):
            participant.warm_up_error = ""
        return [
            replace(
                sample,
                host_busy=host_busy if sample.metric == "startup" else None,
                warm_up_error=warm_up_error,
            )
            for trial in trials
            for sample in trial.samples(next(self._trial_numbers), round, image_name)
        ]

    def _take_window(
        self, participant: _Participant, round: int, image: str, host_busy: float | None
    ) -> None:
        backend, scenario = participant.backend, participant.scenario
        began = told_at = time.monotonic()

        def send(samples: list[Sample], in_flight: int) -> None:
            nonlocal told_at
            self.require_sound_harness()
            if samples:
                participant.has_trials = True
                self.report(SamplesTaken(backend.name, scenario.case, samples))
            self.watch_window()
            backend.hangs.note(samples)
            if in_flight:
                backend.hangs.require_answers(scenario.deadline_seconds(backend))
            if (now := time.monotonic()) - told_at > PROGRESS_SECONDS:
                told_at = now
                place, seconds = self.crew.place, scenario.settings.window_seconds
                whose = f" from {place.host}, one of {place.of} hosts," if place.of > 1 else ""
                is_timed = now - began <= seconds and not scenario.case.is_replay
                window = f" of a {seconds:,.0f} s window" if is_timed else ""
                load = f"{in_flight:,} in flight{whose} after {now - began:,.0f} s{window}"
                self.report(WindowProgress(f"{scenario.case} on {backend.name}: {load}"))

        scenario = scenario.as_planned(backend)
        start = self.crew.open_window(scenario.case, round, scenario.settings.window_seconds)
        turn = Turn(self.seed, round, image, self._trial_numbers, send, host_busy, participant.warm_up_error)
        turn.crew, turn.start = self.crew, start
        window = Window(backend, turn, scenario.deadline_seconds(backend))
        try:
            with _noting_host_cpu(backend, scenario.case):
                window.run(scenario.load)
            listed = window.verify()
            participant.warm_up_error = turn.warm_up_error
        except Exception:
            backend.note_unverified(window.not_verified)
            raise
        failed = TeardownsFailed(
            backend.name, scenario.case, round, STILL_LISTED, listed, self.crew.place.host
        )
        for found in self.crew.close_window([*([failed] if listed else []), *window.not_verified]):
            if isinstance(found, NotVerified):
                backend.note_unverified([found])
            else:
                self.report(found)

    def _set_up(self, participant: _Participant, image: Image) -> None:
        backend, scenario = participant.backend, participant.scenario
        scenario.get_ready(backend, image)
        if scenario.needs_new_image(backend):
            backend.learn(first_use=True)
            return
        if participant.warmed_on != backend.image:
            participant.warm_up_error = storable(scenario.warm_up(backend))[:KEPT_CHARACTERS]
            participant.warmed_on = backend.image
        backend.untimed(backend.driver.settle)
        if scenario.case.cache == "cold":
            backend.untimed(backend.driver.drop_cache)

    def _report_refusal(self, participant: _Participant, round: int, reason: str) -> None:
        backend, case = participant.backend, participant.scenario.case
        if participant.has_trials:
            refusal = f"it refused round {round + 1}, so any later rounds were skipped: {reason}"
            backend.note_stop(case, refusal)
        else:
            self.report(NotSupported(backend.name, case, reason))

    def _report_what_was_learnt(self, participants: list[_Participant]) -> None:
        for participant in participants:
            backend = participant.backend
            backend.share_news()
            metrics = participant.scenario.unsupported_metrics(backend)
            if metrics != participant.unsupported_metrics:
                participant.unsupported_metrics = metrics
                self.report(NotSupported(backend.name, participant.scenario.case, metrics=metrics))


def _noting_host_cpu(backend: ProbedBackend, case: Case) -> AbstractContextManager[None]:
    if backend.facts.remote or case.kind.load is not Load.IN_FLIGHT:
        return nullcontext()
    known = backend.facts.host_cpu
    return counting_cpu(
        known.get(str(case), HostCpu()), lambda cpu: backend.learn(host_cpu=known | {str(case): cpu})
    )


def _needs_first_use(backend: ProbedBackend, stage: Stage) -> bool:
    return _has_first_uses(backend) and bool(stage[0].needs_new_image(backend))


def _has_first_uses(backend: ProbedBackend) -> bool:
    """Whether its first start of an image is a cold one."""
    return backend.driver.takes_images and not backend.driver.fetches_in_prepare


def _title(stage: Stage) -> str:
    return str(stage[0].case) if len(stage) == 1 else stage[0].case.scenario
