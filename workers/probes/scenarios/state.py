"""`state`: pause, resume, snapshot and fork, each proved by a value that must survive it."""

from functools import partial

from workers.drivers.contract import Ability, Image
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.base import Scenario
from workers.probes.suites.settings import ScenarioSettings
from workers.probes.timing.proof import Proof, fresh_number, write_state
from workers.probes.timing.trial import Trial

METRICS_OF = {
    Ability.PAUSE: ("pause", "resume", "resume_call"),
    Ability.SNAPSHOT: ("snapshot",),
    Ability.FORK: ("fork",),
}


class StateScenario(Scenario[ScenarioSettings]):
    metrics_of = METRICS_OF

    def why_not(self, backend: ProbedBackend, images: list[Image]) -> str | None:
        reasons = [backend.driver.why_not(ability) or "" for ability in METRICS_OF]
        return "; ".join(reasons) if all(reasons) else None

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        def script(trial: Trial) -> None:
            trial.start()
            trial.check_fresh()
            for ability, exercise in EXERCISES.items():
                backend.exercise(ability, partial(exercise, trial))
            trial.teardown()

        return backend.run_trials(script, self.deadline_seconds(backend))


def _pause_and_resume(trial: Trial) -> None:
    state = _new_state(trial, trial.name)
    trial.time(("pause",), partial(trial.driver.pause, trial.name))
    resume = partial(trial.driver.resume, trial.name)
    trial.time_until_answer(("resume_call", "resume"), resume, trial.name, Proof.of_state(state))


def _snapshot(trial: Trial) -> None:
    state = _new_state(trial, trial.name)
    snapshot = trial.time(("snapshot",), partial(trial.driver.snapshot, trial.name)).timing.value
    _new_state(trial, trial.name, unlike=state)
    copy = trial.expect(f"{trial.name}-copy")
    trial.untimed(partial(trial.driver.restore, snapshot, copy), "the snapshot could not be restored")
    _require_state(trial, copy, state, "the restored snapshot does not contain the state that was saved")
    trial.destroy_copy(copy)


def _fork(trial: Trial) -> None:
    state = _new_state(trial, trial.name)
    child = trial.expect(f"{trial.name}-child")
    fork = partial(trial.driver.fork, trial.name, child)
    trial.time_until_answer(("fork",), fork, child, Proof.of_state(state))
    child_state = _new_state(trial, child, unlike=state)
    _require_state(trial, trial.name, state, "a write in the forked sandbox also changed its parent")
    _new_state(trial, trial.name, unlike=child_state)
    _require_state(trial, child, child_state, "a write in the parent also changed the forked sandbox")
    trial.destroy_copy(child)


def _new_state(trial: Trial, name: str, unlike: int = 0) -> int:
    state = unlike + fresh_number()
    if trial.ask(write_state(state), "state could not be written", name).exit_code:
        trial.fail("state could not be written in the working folder")
    return state


def _require_state(trial: Trial, name: str, state: int, otherwise: str) -> None:
    proof = Proof.of_state(state)
    if proof.fault(trial.ask(proof.command, "state could not be read", name)):
        trial.fail(otherwise)


EXERCISES = {Ability.PAUSE: _pause_and_resume, Ability.SNAPSHOT: _snapshot, Ability.FORK: _fork}


SCENARIO = StateScenario
