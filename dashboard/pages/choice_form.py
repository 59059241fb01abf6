"""What a visitor chose to see. It lives in the URL, so any view can be shared."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from django import forms
from django.db.models import Exists, OuterRef
from django.http import QueryDict
from django.utils.text import Truncator

from dashboard.presentation.results import Results
from measurements.errors import InputError
from measurements.models import Participant, Run, Series
from measurements.models.backend import NAME_LENGTH
from measurements.samples import CACHES, METRICS, SCENARIOS, Case, Origin
from measurements.selection import Selection, runs_holding

MAX_RUNS = 6  # each run of a backend needs a dash of its own
RUNS_OFFERED = 12  # older ones are reached from their own pages
CASE_FIELDS = ("scenario", "cache", "concurrency", "variant")


class OfferedRun(NamedTuple):
    id: str
    name: str
    description: str
    is_chosen: bool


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
        error_messages={"invalid_choice": f"The {noun} is one of {', '.join(choices)}."},
    )


class ChoiceForm(forms.Form):
    """After `is_valid`, `results` holds what was chosen and `case` the case to show, if there is one."""

    run = _Names(label="Runs", required=False, help_text="With none ticked, the newest is shown.")
    backend = _Names(label="Backends", required=False, help_text="With none ticked, all are shown.")
    scenario = _one_of("scenario", SCENARIOS)
    cache = _one_of("cache", CACHES)
    concurrency = forms.IntegerField(
        required=False,
        min_value=1,
        error_messages=dict.fromkeys(("invalid", "min_value"), "The concurrency is a whole number from 1."),
    )
    variant = forms.CharField(required=False)
    metric = _one_of("metric", METRICS)

    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        self.query = query
        self.results = Results([], [])
        self.case: Case | None = None

    def clean_run(self) -> list[Run]:
        prefixes = self.cleaned_data["run"]
        if len(prefixes) > MAX_RUNS:
            raise forms.ValidationError(f"Choose at most {MAX_RUNS} runs.")
        try:
            return list(dict.fromkeys(Run.objects.by_prefix(prefix) for prefix in prefixes))
        except InputError as error:
            raise forms.ValidationError(f"{str(error)[0].upper()}{str(error)[1:]}.") from None

    def clean(self) -> None:
        chosen = self.cleaned_data
        names = chosen.get("backend", [])
        self.selection = Selection(*(chosen.get(name) or None for name in CASE_FIELDS))
        runs = (
            chosen.get("run")
            or _newest_run(names, self.selection)
            or _newest_runs_of_each(names)
            or _newest_run([], self.selection)
        )
        self.results = Results(runs, names)
        if missing := [name for name in names if name not in self.results.all_names]:
            where = "the chosen runs" if chosen.get("run") else "any run"
            if len(runs) == MAX_RUNS:
                where = f"these {MAX_RUNS} runs, the most that a page shows"
            self.add_error("backend", f"Not in {where}: {Truncator(', '.join(missing)).chars(200)}.")
        if self.results.cases and not self.errors:
            self.case = self._choose_case(self.results.cases)

    @property
    def names_a_case(self) -> bool:
        return self.selection != Selection()

    @property
    def case_errors(self) -> list[str]:
        return [str(error) for name in (*CASE_FIELDS, "metric") for error in self.errors.get(name, ())]

    @cached_property
    def offered_runs(self) -> list[OfferedRun]:
        newest = Run.objects.only("origin", "status", "created_at", "recorded_conditions")[:RUNS_OFFERED]
        chosen = self.cleaned_data.get("run", ())
        return [
            OfferedRun(str(run.pk), run.short_id, _described(run), run in chosen)
            for run in dict.fromkeys([*newest, *self.results.runs])
        ]

    def _choose_case(self, cases: list[Case]) -> Case | None:
        if not self.names_a_case:
            scenario = (self.results.measured_cases or cases)[0].scenario
            return usual_case([case for case in cases if case.scenario == scenario])
        wanted = vars(self.selection) | {"scenario": self.selection.implied_scenario}
        for name, value in wanted.items():
            cases = [case for case in cases if value in (None, getattr(case, name))]
            if not cases:
                self.add_error(name, f"There is no result with the {name} {Truncator(value).chars(40)}.")
                return None
        return usual_case(cases)


def _described(run: Run) -> str:
    suite = run.recorded_conditions.get("suite") or "no suite"
    state = run.status if run.origin == Origin.MEASURED else run.origin
    return f"{run.created_at.day} {run.created_at:%b %Y, %H:%M} · {suite} · {state}"


def usual_case(cases: Sequence[Case]) -> Case:
    """Of one scenario's cases, the one to open with: warm, at the highest load, the mechanism switched on."""
    return max(reversed(cases), key=lambda case: (case.cache == "warm", case.concurrency))


def _newest_run(names: list[str], selection: Selection) -> list[Run]:
    """The newest that finished, as on the command line. Failing that, the newest with anything to show."""
    runs = runs_holding(names)
    series = Series.objects.filter(participant__run=OuterRef("pk"))
    if selection != Selection():
        series = series.filter(scenario=selection.implied_scenario)
    fitting = runs.filter(Exists(series))
    run = fitting.filter(status=Run.Status.FINISHED).first() or fitting.first() or runs.first()
    return [run] if run else []


def _newest_runs_of_each(names: list[str]) -> list[Run]:
    """For backends that never ran together: as few of the newest finished runs as hold them all."""
    runs: list[Run] = []
    wanted = set(names)
    while wanted and len(runs) < MAX_RUNS:
        holds = Participant.objects.filter(run=OuterRef("pk"), name__in=wanted, problem="")
        if not (run := Run.objects.filter(Exists(holds), status=Run.Status.FINISHED).first()):
            break
        runs.append(run)
        wanted -= set(run.participants.filter(problem="").values_list("name", flat=True))
    return runs
