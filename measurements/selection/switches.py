"""What was measured here about a job's backend, and about those that it could switch to."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from measurements.errors import InputError
from measurements.jobs.audit import UNNAMED_BACKEND
from measurements.jobs.models import Job
from measurements.jobs.schedule.changes.backend import Difference
from measurements.jobs.schedule.growth import Slowdown
from measurements.jobs.schedule.recorded import RecordedJob
from measurements.models import Run
from measurements.recorded.conditions import Treatment
from measurements.recorded.isolation import Isolation
from measurements.samples import Section
from measurements.selection.cases import Selection
from measurements.selection.choosing import ResultSource, find_results
from measurements.selection.differences import mean_seconds
from measurements.selection.job_replays import JobReplays
from measurements.selection.objections import Objection, unfit
from measurements.selection.pairing import Paired, Pairing, Side
from measurements.selection.result import Result
from measurements.selection.results import Results
from measurements.selection.taxes import Taxed
from measurements.tax.profile import MAX_TURNS, Profile

# Hardware and load explain a factor of two or so. A slower phase has its cause in the job's own set-up.
SLOW_FACTOR = 3
# Of the rollouts' own time. A phase that loses less is not worth a word.
LEAST_SLOW_SHARE = 0.01


def job_backend(job: Job) -> str:
    """As its log names it. Blank for a job on several, or on one that is not named."""
    names = [each.backend for each in job.audit.backends]
    return names[0] if len(names) == 1 and names[0] != UNNAMED_BACKEND else ""


@dataclass(frozen=True)
class Switch:
    """To one other backend."""

    difference: Difference
    result: Result
    own_result: Result
    objection: Objection | None
    """Why a ranking may not offer it."""

    @property
    def run(self) -> Run:
        return self.result.run

    @property
    def is_replayed(self) -> bool:
        return self.result.case.is_replay

    @property
    def isolation(self) -> Isolation | None:
        return self.result.participant.isolation

    @property
    def sandbox_price(self) -> float | None:
        return self.result.participant.sandbox_price

    @property
    def lacks_price(self) -> bool:
        return self.sandbox_price is None and self.result.participant.facts.remote

    @property
    def gains_shell(self) -> bool:
        """It has a resident shell, which the job's own backend could have too."""
        shell = Treatment.RESIDENT_SHELL
        return (
            shell in self.result.participant.treatments
            and shell not in self.own_result.participant.treatments
        )


class SlowPhase(NamedTuple):
    """Means for a rollout, without any queueing."""

    phase: str
    seconds: float
    here_seconds: float


class Switches:
    def __init__(
        self,
        job: Job,
        current: str | None = None,
        source: ResultSource = ResultSource(),  # noqa: B008
        names: Sequence[str] = (),
        selection: Selection = Selection(),  # noqa: B008
    ) -> None:
        """`names` narrows the other backends. It reads nothing until it must."""
        self.job, self.own_name = job, current or job_backend(job)
        self._source, self._names, self._selection = source, names, selection
        self._replays = JobReplays(job)
        for field, stated in {"current": [current] if current else [], "backend": names}.items():
            if unknown := [name for name in stated if name not in self._all_names]:
                raise InputError(self._not_measured(unknown[0]), field=field)

    @property
    def is_measured(self) -> bool:
        """Whether there is any result for the job's backend."""
        return self.own_name in self._all_names

    @cached_property
    def own(self) -> Result | None:
        """Of the job's backend. None if it has none that others can be compared with."""
        return self._own[1].result if self._own else None

    @cached_property
    def found(self) -> dict[str, Switch]:
        """By name, for each backend that can be compared with the job's."""
        return {
            name: Switch(each.difference, each.other.result, each.own.result, unfit(each.other, each.own))
            for name, each in self._compared.items()
            if isinstance(each, Paired)
        }

    @property
    def differences(self) -> dict[str, Difference]:
        return {name: each.difference for name, each in self.found.items()}

    @property
    def recommendable(self) -> list[str]:
        return [name for name, each in self.found.items() if not each.objection]

    @property
    def why_none(self) -> str:
        """Blank if there is a difference for any backend."""
        if not self.own_name:
            how_many = "several backends" if len(self.job.audit.backends) > 1 else "no backend"
            return f"the job’s log names {how_many}; state the backend in use"
        if not self.is_measured:
            return (
                f"the job’s backend, {self.own_name}, was not measured here; measure it, "
                "or state the backend in use"
            )
        if not self.own:
            return f"the job’s backend, {self.own_name}, has no result that others can be compared with"
        return "" if self.found else f"no other backend was measured under the conditions of {self.own_name}"

    def why_not(self, name: str) -> str:
        """Blank if there is a difference for that backend, even one that a ranking may not offer."""
        if name in self.found:
            return ""
        if not self.own:
            return (
                f"{name} was not measured here, and " * (name not in (*self._all_names, self.own_name))
                + self.why_none
            )
        if name == self.own_name:
            return f"the job already runs on {name}"
        if name not in self._all_names:
            return self._not_measured(name)
        if self._names and name not in self._names:
            return f"{name} is not among the backends that you named"
        objection = self._compared[name]
        cause = objection.words if isinstance(objection, Objection) else "they were not measured alike"
        again = ["envtax", "measure", self.own_name, name]
        again += ["--job", self.job.short_id] * self.job.audit.has_commands
        hint = "" if objection not in (None, Objection.OTHER_CONDITIONS) else f"; run `{shlex.join(again)}`"
        return f"{name} cannot be compared with {self.own_name} ({cause}){hint}"

    def slowdowns(self, recorded: RecordedJob) -> list[Slowdown]:
        return self._replays.slowdowns(self.own_name, recorded)

    def slow_phases(self, recorded: RecordedJob) -> list[SlowPhase]:
        """Those in which the job took far longer than its own backend takes here. The costliest first."""
        if not self._own:
            return []
        (_, replayed), taxed = self._own
        seconds = recorded.schedule.seconds
        means = {phase: float(its[its > 0].mean()) for phase, its in seconds.items() if its.any()}
        if replayed and replayed.times and not replayed.result.doubts_image:
            here = {
                phase: means[phase] * its
                for phase, its in replayed.over_job(recorded).items()
                if phase in means
            }
        else:  # the board's commands and verifier are not the job's
            here = {
                phase: its for phase, its in mean_seconds(taxed).items() if phase in ("startup", "teardown")
            }
        least = LEAST_SLOW_SHARE * sum(means.values())
        found = (SlowPhase(phase, means.get(phase, 0), its) for phase, its in here.items())
        slow = (each for each in found if each.seconds > max(SLOW_FACTOR * each.here_seconds, least))
        return sorted(slow, key=lambda each: each.here_seconds - each.seconds)

    @cached_property
    def _chosen_replays(self) -> JobReplays:
        """A pinned board, or a chosen scenario, is a choice of other results."""
        source = self._source
        if self._selection or source.board is not None or source.section:
            return JobReplays(self.job, runs=())
        return JobReplays(self.job, self._results.runs) if source.runs else self._replays

    @cached_property
    def _results(self) -> Results:
        is_default = self._source == ResultSource()
        return find_results(ResultSource(section=Section.MEASURED) if is_default else self._source)

    @cached_property
    def _sides(self) -> list[Side]:
        """The job's own commands first."""
        replayed = [Side(each.backend, each) for each in self._chosen_replays.for_differences()]
        return [*replayed, *map(Side.of_board, self._results.everyone)]

    @cached_property
    def _all_names(self) -> list[str]:
        names = [each.name for each in self._sides if each.backend.series]
        return list(dict.fromkeys([*names, *(each.result.backend for each in self._chosen_replays.all)]))

    def _named(self, name: str) -> list[Side]:
        return [each for each in self._sides if each.name == name]

    def _not_measured(self, name: str) -> str:
        choices = f"; choose from {', '.join(self._all_names)}" if self._all_names else ""
        return f"no backend named {name!r} was measured here{choices}"

    @cached_property
    def _own(self) -> tuple[Side, Taxed] | None:
        named = self._named(self.own_name)
        return next(((each, taxed[0]) for each in named if (taxed := self._pairing.taxed(each))), None)

    @cached_property
    def _compared(self) -> dict[str, Paired | Objection | None]:
        owns = self._named(self.own_name)
        others = (name for name in self._names or self._all_names if name != self.own_name)
        return {name: self._pairing.best(owns, self._named(name)) for name in others}

    @cached_property
    def _pairing(self) -> Pairing:
        """Its profile only spreads what a failed trial lost over the job's commands."""
        profile = self.job.audit.profile
        commands = profile.get("turns", 1) * profile.get("commands_per_turn", 1)
        return Pairing(self._selection, Profile(turns=min(max(1, round(commands)), MAX_TURNS)))
