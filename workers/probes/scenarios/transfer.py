"""`transfer`: one large file and many small ones in each direction, and large output."""

from functools import partial

from pydantic import Field

from workers.drivers.contract import OUTPUT_LIMIT, Ability
from workers.probes.backend.probed import ProbedBackend
from workers.probes.scenarios.base import Scenario
from workers.probes.suites.settings import ScenarioSettings
from workers.probes.timing.proof import Proof
from workers.probes.timing.transfers import (
    LINE_BYTES,
    download_files,
    fresh_lines,
    holds_lines,
    upload_files,
    write_lines,
)
from workers.probes.timing.trial import Trial

KB, MB = 1000, 1000**2
# A driver keeps only the end of a command's output, and the proof follows these lines.
CHECKED_LINES = (OUTPUT_LIMIT - KB) // LINE_BYTES
# The large file's metric, then a small one's.
METRICS_OF = {Ability.UPLOAD: ("upload", "small_upload"), Ability.DOWNLOAD: ("download", "small_download")}
_MOVERS = {Ability.UPLOAD: upload_files, Ability.DOWNLOAD: download_files}


class Transfer(ScenarioSettings):
    large_mb: int = Field(16, ge=1, le=1000)
    # The digests of all must fit in one command's output.
    small_files: int = Field(20, ge=1, le=500)
    small_kb: int = Field(4, ge=1, le=1000)
    output_mb: int = Field(4, ge=1, le=1000)


class TransferScenario(Scenario[Transfer]):
    settings_type = Transfer
    metrics_of = METRICS_OF

    def turn(self, backend: ProbedBackend) -> list[Trial]:
        async def script(trial: Trial) -> None:
            await trial.start()
            await trial.check_fresh()
            for ability in METRICS_OF:
                await backend.exercise(ability, partial(self._move_files, trial, ability))
            await self._print_much(trial)
            await trial.teardown()

        return backend.run_trials(script, self.deadline_seconds(backend))

    async def _move_files(self, trial: Trial, ability: Ability) -> None:
        (large, small), move, settings = METRICS_OF[ability], _MOVERS[ability], self.settings
        await move(trial, large, settings.large_mb * MB)
        await move(trial, small, settings.small_kb * KB, settings.small_files)

    async def _print_much(self, trial: Trial) -> None:
        lines = fresh_lines(self.settings.output_mb * MB)
        output = (
            await trial.run("large_output", Proof.after(await write_lines(trial, lines)))
        ).timing.value.output
        if not holds_lines(output, lines[-CHECKED_LINES:]):
            trial.fail(
                f"the last {CHECKED_LINES * LINE_BYTES // KB} kB of its output did not arrive unchanged"
            )


SCENARIO = TransferScenario
