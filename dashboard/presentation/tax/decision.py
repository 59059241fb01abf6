"""What a table of taxes means for one user: their backend, GPUs and job."""

import shlex
from dataclasses import dataclass
from functools import cached_property

from dashboard.management.options import flag
from dashboard.presentation import links
from dashboard.presentation.exhibit import Table
from dashboard.presentation.tax.recommendation import (
    NO_RECOMMENDATION,
    KeyFigure,
    fix_first,
    key_figures,
    recommendation,
    ruled_out,
)
from dashboard.presentation.tax.savings import gpu_table, hosts_table, sandbox_table
from dashboard.presentation.tax.sensitivity import Sweep, by_cold_share, by_spread
from dashboard.presentation.timings.headline import Headline
from measurements.jobs.models import Job
from measurements.jobs.replays import ReplayResult, outcomes_of
from measurements.models import Run
from measurements.selection.basis import basis_with_cold
from measurements.selection.board import pin_of
from measurements.selection.hosts import HostsNeeded, hosts_needed
from measurements.selection.replayed import latest_replay
from measurements.selection.switching import Switch, assumed_in_use, backend_of
from measurements.selection.taxes import Taxed, Taxes
from measurements.tax import Fleet


@dataclass(frozen=True)
class Decision:
    taxes: Taxes
    named: str = ""
    """The backend in use, where the user named it."""
    fleet: Fleet | None = None
    per_minute: float | None = None
    job: Job | None = None

    @cached_property
    def current(self) -> Taxed | None:
        return self.taxes.in_use(self.named) if self.named else assumed_in_use(self.taxes, self.job)

    @property
    def is_assumed(self) -> bool:
        return not (self.named or backend_of(self.job, self.taxes))

    @cached_property
    def replays(self) -> list[ReplayResult] | None:
        if not self.job:
            return None
        return outcomes_of(replay) if (replay := latest_replay(self.job)) else []

    @cached_property
    def switch(self) -> Switch | None:
        return Switch(self.taxes, self.current, self.fleet, self.replays) if self.current else None

    @cached_property
    def needs(self) -> dict[Taxed, HostsNeeded]:
        return hosts_needed(self.taxes, self.per_minute)

    @cached_property
    def with_cold(self) -> Taxes:
        """The same workload on a basis that has cold starts, if there is one."""
        taxes = self.taxes
        return Taxes(taxes.results, basis_with_cold(taxes.results) or taxes.case, taxes.asked)

    def recommendation(self) -> Headline:
        if self.switch:
            title, details = recommendation(self.switch, self.is_assumed)
            return Headline(title, [*(fix_first(self.job.audit, self.switch) if self.job else ()), *details])
        lacking = f"{self.named} has no" if self.named else "no backend has a"
        return Headline(f"{NO_RECOMMENDATION}: {lacking} successful trial in {self.taxes.case}.", [])

    def key_figures(self) -> list[KeyFigure]:
        return key_figures(self.switch, self.per_minute) if self.switch else []

    def ruled_out(self) -> str:
        return ruled_out(self.switch) if self.switch else ""

    def sweeps(self) -> list[Sweep]:
        if not (self.switch and self.switch.best):
            return []
        return [by_spread(self.switch), by_cold_share(self.switch, self.with_cold)]

    def sweeps_with_figures(self) -> list[Sweep]:
        return [each for each in self.sweeps() if not each.why_none]

    def savings(self) -> Table | None:
        if self.current and self.taxes.asked.rollouts > 1:
            return gpu_table(self.taxes, self.current, self.fleet) if self.fleet else None
        if self.current and self.per_minute is not None:
            return sandbox_table(self.taxes, self.current, self.per_minute)
        return None

    def hosts(self) -> Table | None:
        return hosts_table(self.needs) if self.needs else None

    def csv_url(self) -> str:
        return links.tax_csv_url(self.taxes, **self._inputs())

    def commands(self) -> list[str]:
        """Those that print the same figures, now and later."""
        rest = self.taxes.of_the_rest
        return [*_commands(self.taxes, self._inputs()), *(_commands(rest, {}) if rest else ())]

    def _inputs(self) -> dict[str, str]:
        """Those that count under this profile, besides the profile itself."""
        numbers: dict[str, float | None] = {"per_minute": self.per_minute}
        if self.taxes.asked.rollouts > 1:
            numbers = {"gpus": self.fleet.gpus, "price": self.fleet.price} if self.fleet else {}
        given = {name: f"{value:.15g}" for name, value in numbers.items() if value is not None}
        return given | ({"current": self.current.name} if self.current else {})


def _commands(taxes: Taxes, inputs: dict[str, str]) -> list[str]:
    """One for the board, or one for each chosen run."""
    results = taxes.results
    values = links.case_query(taxes.case) | {"cache": taxes.case.cache} | links.profile_query(taxes.asked)
    is_everyone = not results.names and len(taxes.shown) == len(results.backends)
    by_run: dict[Run | None, list[str]] = {}
    for result in taxes.shown if taxes.taxed else ():
        by_run.setdefault(None if results.is_board else result.run, []).append(result.participant.name)
    commands = []
    for run, names in by_run.items():
        source = {"run": run.short_id} if run else {"board": pin_of(results)}
        options = source | values | (inputs if not run or len(results.runs) == 1 else {})
        words = [word for name, value in options.items() for word in (flag(name), str(value))]
        commands.append(shlex.join(["envtax", "tax", *([] if is_everyone else names), *words]))
    return commands
