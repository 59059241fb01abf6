"""`state`: pause, resume, snapshot and fork, each proved by a value that must survive it."""

from functools import partial

from workers.drivers.contract import Ability, Image
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.base import Scenario
from workers.probes.suites.settings import ScenarioSettings
from workers.probes.timing.proof import Proof, fresh_number, write_state
from workers.probes.timing.stopwatch import Call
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
        async def script(trial: Trial) -> None:
            await trial.start()
            await trial.check_fresh()
            for ability, exercise in EXERCISES.items():
                await backend.exercise(ability, partial(exercise, trial))
            await trial.teardown()

        return backend.run_trials(script, self.deadline_seconds(backend))


async def _pause_and_resume(trial: Trial) -> None:
    state = await _new_state(trial, trial.name)
    await trial.time(("pause",), partial(trial.driver.pause, trial.name))
    resume = partial(trial.driver.resume, trial.name)
    await _time_until_answer(trial, ("resume_call", "resume"), resume, trial.name, state)


async def _snapshot(trial: Trial) -> None:
    state = await _new_state(trial, trial.name)
    snapshot = (await trial.time(("snapshot",), partial(trial.driver.snapshot, trial.name))).timing.value
    await _new_state(trial, trial.name, unlike=state)
    copy = trial.expect(f"{trial.name}-copy")
    await trial.untimed(partial(trial.driver.restore, snapshot, copy), "the snapshot could not be restored")
    await _require_state(
        trial, copy, state, "the restored snapshot does not contain the state that was saved"
    )
    await trial.destroy_copy(copy)


async def _fork(trial: Trial) -> None:
    state = await _new_state(trial, trial.name)
    child = trial.expect(f"{trial.name}-child")
    fork = partial(trial.driver.fork, trial.name, child)
    await _time_until_answer(trial, ("fork",), fork, child, state)
    child_state = await _new_state(trial, child, unlike=state)
    await _require_state(trial, trial.name, state, "a write in the forked sandbox also changed its parent")
    await _new_state(trial, trial.name, unlike=child_state)
    await _require_state(trial, child, child_state, "a write in the parent also changed the forked sandbox")
    await trial.destroy_copy(child)


async def _time_until_answer(
    trial: Trial, metrics: tuple[str, ...], call: Call, name: str, state: int
) -> None:
    proof = Proof.of_state(state)
    await trial.time(metrics, call, partial(trial.driver.exec, name, proof.command), proof=proof)


async def _new_state(trial: Trial, name: str, unlike: int = 0) -> int:
    state = unlike + fresh_number()
    if (await trial.ask(write_state(state), "state could not be written", name)).exit_code:
        trial.fail("state could not be written in the working folder")
    return state


async def _require_state(trial: Trial, name: str, state: int, otherwise: str) -> None:
    proof = Proof.of_state(state)
    if proof.fault(await trial.ask(proof.command, "state could not be read", name)):
        trial.fail(otherwise)


EXERCISES = {Ability.PAUSE: _pause_and_resume, Ability.SNAPSHOT: _snapshot, Ability.FORK: _fork}


SCENARIO = StateScenario
