"""Which results a page shows, and the form that chooses others. templates/partials/picker.html shows it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dashboard.pages.address import Address
from dashboard.presentation import links
from measurements.models import Run
from measurements.samples import Origin, Section
from measurements.selection.latest import names_in
from measurements.selection.results import Results

RUNS_OFFERED = 12  # older ones are reached from their own pages


class OtherSection(NamedTuple):
    title: str
    names: list[str]
    url: str


@dataclass(frozen=True)
class Picker:
    page: str
    address: Address
    results: Results

    @property
    def permalink(self) -> str:
        address = self.address
        pinned = not address.faults and self.results.cases and address.question.pinned(self.results)
        return links.page_url(self.page, address.query, ["metric"], **pinned.chosen()) if pinned else ""

    @property
    def latest_url(self) -> str:
        query = self.address.query
        return links.url_without(self.page, query, ["board"]) if self.address.question.board else ""

    @property
    def everything_url(self) -> str:
        """Every backend's latest results, for the same workload."""
        return links.url_without(self.page, self.address.query, [*links.SOURCE, *self.address.faults])

    @property
    def chosen_names(self) -> list[str]:
        return self.address.query.getlist("backend")

    @property
    def carried(self) -> Mapping[str, list[str]]:
        names = (name for name in links.VIEW if name not in ("run", "backend", *self.address.faults))
        return links.hidden_fields(self.address.query, names)

    @cached_property
    def offered_runs(self) -> list[tuple[Run, str, bool]]:
        """Each with its description and whether it is chosen.

        None within a part of the board, which a question cannot have together with runs.
        """
        if self.carried.keys() & {"board", "section"}:
            return []
        newest = Run.objects.with_outcomes().only("origin", "status", "created_at", "recorded_conditions")
        are_chosen = any(self.address.query.getlist("run"))
        return [
            (run, _described(run), are_chosen and run in self.results.runs)
            for run in dict.fromkeys([*newest[:RUNS_OFFERED], *self.results.runs[:RUNS_OFFERED]])
        ]

    @property
    def other_section(self) -> OtherSection | None:
        """What the board holds besides the section that is shown."""
        question = self.address.question
        if self.address.faults or question.run or question.board or question.backend:
            return None
        shown = self.results.runs[0].section if self.results.runs else question.section
        title, section = "Imported and uploaded", Section.ELSEWHERE
        if shown == Section.ELSEWHERE:
            title, section = "Measured here", Section.MEASURED
        url = links.page_url(self.page, self.address.query, section=section.value)
        return OtherSection(title, names, url) if (names := names_in(section)) else None


def _described(run: Run) -> str:
    suite = "capacity search" if run.is_search else run.recorded_conditions.get("suite") or "no suite"
    state = run.shown_status if run.origin == Origin.MEASURED else run.origin
    return f"{run.created_at.day} {run.created_at:%b %Y, %H:%M} · {suite} · {state}"
