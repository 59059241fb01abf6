"""What a visitor chose to see. It lives in the URL, so any view can be shared."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from django import forms
from django.http import QueryDict
from django.utils.text import Truncator, capfirst

from dashboard.presentation import links
from measurements.errors import InputError
from measurements.models import Run
from measurements.models.backend import NAME_LENGTH
from measurements.samples import CACHES, SCENARIOS, SUMMARY_METRICS, Case, Origin, Section
from measurements.selection.basis import AUTO
from measurements.selection.cases import CASE_FIELDS, NoSuchCase, Selection
from measurements.selection.choosing import ResultSource, board_results
from measurements.selection.latest import names_in
from measurements.selection.results import Results
from measurements.selection.runs import results_of_runs

MAX_RUNS = 6  # each run of a backend needs a dash of its own
RUNS_OFFERED = 12  # older ones are reached from their own pages


class OfferedRun(NamedTuple):
    id: str
    name: str
    description: str
    is_chosen: bool


class OtherSection(NamedTuple):
    title: str
    names: list[str]
    url: str


class _Names(forms.MultipleChoiceField):
    """Its choices only suggest. The form decides what exists."""

    widget = forms.CheckboxSelectMultiple

    def to_python(self, value: Any) -> list[str]:
        text = forms.CharField(max_length=NAME_LENGTH, required=False, strip=False)
        return list(dict.fromkeys(text.clean(each) for each in value or () if each))

    def valid_value(self, value: str) -> bool:
        return True


def _one_of(noun: str, choices: Sequence[str]) -> forms.ChoiceField:
    return forms.ChoiceField(
        choices=[(each, each) for each in choices],
        required=False,
        error_messages={"invalid_choice": f"The {noun} must be one of {', '.join(choices)}."},
    )


class ChoiceForm(forms.Form):
    """After `is_valid`, `results` holds what was chosen and `case` the case to show, if there is one."""

    run = _Names(
        label="Runs", required=False, help_text="If you tick none, each backend’s latest result is shown."
    )
    board = forms.CharField(required=False)
    section = _one_of("section", [section.value for section in Section])
    backend = _Names(label="Backends", required=False, help_text="If you tick none, all are shown.")
    scenario = _one_of("scenario", SCENARIOS)
    cache = _one_of("cache", CACHES)
    concurrency = forms.IntegerField(
        required=False,
        min_value=1,
        error_messages=dict.fromkeys(
            ("invalid", "min_value"), "The concurrency must be a whole number, 1 or more."
        ),
    )
    variant = forms.CharField(required=False)
    metric = _one_of("metric", SUMMARY_METRICS)

    def __init__(self, query: QueryDict, page: str) -> None:
        super().__init__(query)
        self.query, self.page = query, page
        self.results = Results([])
        self.case: Case | None = None

    def clean_run(self) -> list[Run]:
        prefixes = self.cleaned_data["run"]
        if len(prefixes) > MAX_RUNS:
            raise forms.ValidationError(f"Choose at most {MAX_RUNS} runs.")
        try:
            return list(dict.fromkeys(Run.objects.by_prefix(prefix) for prefix in prefixes))
        except InputError as error:
            raise forms.ValidationError(_sentence(error)) from None

    def clean(self) -> None:
        chosen = self.cleaned_data
        names = chosen.get("backend", [])
        self.selection = Selection(*(chosen.get(name) or None for name in CASE_FIELDS))
        self.results = self._results(names)
        self.query = links.with_section(self.query, self.results)
        if missing := [name for name in names if name not in self.results.all_names]:
            is_narrowed = any(chosen.get(name) for name in ("run", "board", "section"))
            where = "the chosen runs" if is_narrowed else "any run"
            self.add_error("backend", f"Not in {where}: {Truncator(', '.join(missing)).chars(200)}.")
        if self.results.cases and not self.errors:
            self.choose_case()

    def choose_case(self) -> None:
        try:
            self.case = self.results.usual_case(self.selection)
        except NoSuchCase as error:
            self.refuse(error)

    def refuse(self, error: NoSuchCase) -> None:
        value = Truncator(str(error.selection.required[error.field])).chars(40)
        self.add_error(error.field, f"There is no result with the {error.field} {value}.")

    def _results(self, names: list[str]) -> Results:
        chosen = self.cleaned_data
        if runs := chosen.get("run"):
            return results_of_runs(runs, names)
        source = ResultSource(board=chosen.get("board") or None, section=chosen.get("section") or None)
        try:
            results = board_results(
                source, names, self.selection.implied_scenario if self.selection else None
            )
        except InputError as error:
            self.add_error("board", _sentence(error))
            return Results([])
        # Before the first result, the newest run can say what is happening.
        if not (results.cases or names) and source == ResultSource() and (newest := Run.objects.first()):
            return results_of_runs([newest])
        return results

    @property
    def other_section(self) -> OtherSection | None:
        """What the board holds besides the section that is shown."""
        if self.errors or any(self.cleaned_data[name] for name in ("run", "board", "backend")):
            return None
        shows_elsewhere = self.query.get("section") == Section.ELSEWHERE
        section = Section.MEASURED if shows_elsewhere else Section.ELSEWHERE
        if not (names := names_in(section)):
            return None
        title = "Measured here" if shows_elsewhere else "Imported and uploaded"
        return OtherSection(title, names, links.page_url(self.page, self.query, section=section.value))

    @property
    def latest_url(self) -> str:
        kept = [name for name in (*links.KEPT, *CASE_FIELDS, "metric") if name != "board"]
        return links.page_url(self.page, self.query, kept)

    @property
    def everything_url(self) -> str:
        """Every backend's latest results, for the same workload."""
        case = () if self.case_errors else (*CASE_FIELDS, "metric")
        return links.page_url(self.page, self.query, (*links.PROFILE, *links.FLEET, *case))

    @property
    def carried_source(self) -> Mapping[str, list[str]]:
        """Ticked runs win over these."""
        return {} if self.errors else links.hidden_fields(self.query, ("board", "section"))

    @property
    def case_errors(self) -> list[str]:
        return [
            str(error)
            for name in ("board", "section", *CASE_FIELDS, "metric")
            for error in self.errors.get(name, ())
        ]

    @cached_property
    def offered_runs(self) -> list[OfferedRun]:
        newest = Run.objects.with_outcomes().only("origin", "status", "created_at", "recorded_conditions")[
            :RUNS_OFFERED
        ]
        chosen = self.cleaned_data.get("run", ())
        return [
            OfferedRun(str(run.pk), run.short_id, _described(run), run in chosen)
            for run in dict.fromkeys([*newest, *self.results.runs[:RUNS_OFFERED]])
        ]


class TaxChoiceForm(ChoiceForm):
    """It leaves the case open, because the workload has a say in it."""

    scenario = _one_of("scenario", (*SCENARIOS, AUTO))

    def clean_scenario(self) -> str:
        scenario: str = self.cleaned_data["scenario"]
        return "" if scenario == AUTO else scenario

    def choose_case(self) -> None:
        pass

    def _results(self, names: list[str]) -> Results:
        """Savings need the backend in use, so narrowing the backends never leaves it out."""
        results = super()._results(names)
        in_use = [
            each.participant.name for each in results.everyone if each.name == self.query.get("current")
        ]
        return super()._results([*names, *in_use]) if names and not {*in_use} <= {*names} else results

    @property
    def is_auto(self) -> bool:
        return self.query.get("scenario") == AUTO or not self.selection


def _sentence(error: InputError) -> str:
    return f"{capfirst(Truncator(str(error)).chars(300))}."


def _described(run: Run) -> str:
    suite = "capacity search" if run.is_search else run.recorded_conditions.get("suite") or "no suite"
    state = run.shown_status if run.origin == Origin.MEASURED else run.origin
    return f"{run.created_at.day} {run.created_at:%b %Y, %H:%M} · {suite} · {state}"
