"""The fields of a job's plan. The question checks their values, and the job's own are only placeholders."""

from collections.abc import Iterable, Mapping, Sequence

from django import forms
from django.http import QueryDict

from dashboard.presentation.jobs.clock import limit_text
from measurements.answers.plan import Plan
from measurements.answers.plan_question import CHANGE_FIELDS, PlanQuestion, label_of
from measurements.jobs.schedule.recorded import Stated
from measurements.selection.switches import job_backend

FLEET = ("gpus", "price")
STATED = (*Stated._fields, "current")
STEP = "step"
_USUAL_FIRST = ("slots", "starts", "pool", "timeout", "oversample", "model-speed")
CHANGES = tuple(CHANGE_FIELDS[name] for name in dict.fromkeys((*_USUAL_FIRST, *CHANGE_FIELDS)))


class FleetForm(forms.Form):
    def __init__(self, query: QueryDict, faults: Mapping[str, str], others: Iterable[str] = ()) -> None:
        super().__init__(query)
        for name in (*FLEET, *others):
            described = PlanQuestion.model_fields.get(name)
            self.fields[name] = forms.Field(
                required=False,
                # A browser sends a number field that it cannot read as blank, which would mean no value.
                widget=forms.TextInput({"inputmode": "decimal"}),
                label=label_of(name) if described else None,
                help_text=(described.description or "") if described and name not in FLEET else "",
            )
        self.other_faults = {name: text for name, text in faults.items() if name not in self.fields}
        for name in faults.keys() & self.fields.keys():
            self.add_error(name, faults[name])

    @property
    def fleet(self) -> list[forms.BoundField]:
        return [self[name] for name in FLEET]


class PlanForm(FleetForm):
    def __init__(
        self,
        query: QueryDict,
        faults: Mapping[str, str],
        plan: Plan,
        step: str,
        backends: Sequence[str] | None,
    ) -> None:
        """`step` is the one that is shown, or blank if there is none to choose."""
        self.has_step = bool(step or query.get(STEP))
        super().__init__(query, faults, (*STATED, *CHANGES, *[STEP] * self.has_step))
        self.fields["set_asynchronous"].widget = forms.CheckboxInput({"value": "true"})
        self._offer("set_backend", "As it is", backends or ())
        # The backend in use decides which others can be chosen.
        self.fields["set_backend"].widget.attrs["data-follows-inputs"] = backends is not None
        self._offer("set_free", "None", list(plan.job.audit.seconds))
        self.fields["current"].widget = forms.TextInput({"placeholder": job_backend(plan.job)})
        if self.has_step:
            self.fields[STEP].label = "Step to show"
            self.fields[STEP].widget = forms.TextInput({"placeholder": step})
        logged = plan.job.audit.clock
        for name in ("slots", "starts"):
            self.fields[name].widget.attrs["placeholder"] = limit_text(getattr(logged.limits, name))
            limit = limit_text(getattr(plan.clock.limits, name))
            self.fields[CHANGE_FIELDS[name]].widget.attrs["placeholder"] = limit
        for field in self.changes:
            field.field.widget.attrs["form"] = "plan"

    @property
    def stated(self) -> list[forms.BoundField]:
        return [self[name] for name in STATED]

    @property
    def has_stated(self) -> bool:
        return any(map(self.data.get, STATED)) or any(each.errors for each in self.stated)

    @property
    def changes(self) -> list[forms.BoundField]:
        return [self[name] for name in (*CHANGES, STEP) if name in self.fields]

    def _offer(self, name: str, blank: str, values: Sequence[str]) -> None:
        """A value that was refused stays in view until the visitor chooses another."""
        offered = dict.fromkeys(filter(None, [*values, self.data.get(name)]))
        self.fields[name].widget = forms.Select(choices=[("", blank), *zip(offered, offered, strict=True)])
