"""`burst` and `steady`: many sandboxes in flight."""

from contextlib import suppress
from itertools import count
from threading import Barrier

from workers.probes.backend import ProbedBackend
from workers.probes.scenarios.base import Scenario
from workers.probes.stopwatch import now_ns
from workers.probes.suites import Burst, Steady
from workers.probes.trial import Trial, TrialFailed

# Time for every trial's thread to get from the barrier to its wait for the intended start.
LEAD_NS = 10_000_000
LEAD_NS_PER_TRIAL = 200_000


class _StartingLine:
    """Fixes one moment for a group of trials, once all of them are ready."""

    def __init__(self, trials: int) -> None:
        self._barrier = Barrier(trials, action=self._choose_moment)
        self._at_ns = 0

    def wait(self) -> int:
        self._barrier.wait()
        return self._at_ns

    def _choose_moment(self) -> None:
        self._at_ns = now_ns() + LEAD_NS + LEAD_NS_PER_TRIAL * self._barrier.parties


class BurstScenario(Scenario[Burst]):
    def turn(self, backend: ProbedBackend) -> list[Trial]:
        line = _StartingLine(self.at_once)
        together = Barrier(self.at_once)
        fetched = [backend.bytes_fetched()]

        def script(trial: Trial) -> None:
            # A trial that fails still comes to both barriers, or the others would wait for ever.
            try:
                try:
                    startup = trial.start(line.wait())
                finally:
                    if together.wait() == 0:
                        fetched.append(backend.bytes_fetched())
                trial.check_fresh()
                startup.memory_bytes = _idle_memory(trial)
            finally:
                together.wait()
            self.exec_and_tear_down(trial)

        trials = backend.run_trials(script, self.deadline_seconds(backend), self.at_once)
        if backend.driver.uses_store and self.at_once > 1:
            carrier = next((trial for trial in trials if not trial.fault), trials[0])
            carrier.operations[0].bytes_fetched = fetched[1] - fetched[0]
        return trials


def _idle_memory(trial: Trial) -> int | None:
    def read() -> int | None:
        with suppress(Exception):  # a figure that the host will not give is no fault of the sandbox
            return trial.driver.memory_bytes(trial.name)
        return None

    memory: int | None = trial.untimed(read, "its memory could not be read")
    return memory


class SteadyScenario(Scenario[Steady]):
    @property
    def rate(self) -> float:
        return float(self.case.variant.removesuffix("/s"))

    @property
    def at_once(self) -> int:
        return self.settings.arrivals(self.rate)

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        line = _StartingLine(self.at_once)
        places = count()

        def script(trial: Trial) -> None:
            offset_ns = round(next(places) * 1e9 / self.rate)
            intended_ns = line.wait() + offset_ns
            with suppress(TrialFailed):
                trial.start(intended_ns)
            # Counting from the actual start would hide the queue that a slow backend causes.
            trial.operations[0].timing.started_ns = intended_ns
            if not trial.fault:
                trial.check_fresh()
                self.exec_and_tear_down(trial)

        return backend.run_trials(script, self.deadline_seconds(backend), self.at_once)
