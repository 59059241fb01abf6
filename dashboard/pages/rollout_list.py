"""The rollouts that a job's page shows: all of them, one step's or one finding's, in a chosen order."""

from collections.abc import Mapping
from functools import cached_property

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.urls import reverse

from dashboard.charts.figure import Figure
from dashboard.charts.phases import timeline_chart
from dashboard.pages.paging import PagedForm
from dashboard.pages.plan_form import FLEET
from dashboard.presentation.links import Link, hidden_fields
from measurements.answers.plan import Plan
from measurements.jobs.models import StoredRollout, as_rollouts
from measurements.jobs.rollout import LONGEST_LABEL, Rollout, taxed_seconds
from measurements.jobs.schedule.timeline import slot_waits_of

# As many rows as fit one screen and can still be told apart.
ROLLOUTS_A_PAGE = 40
_ORDERS = {
    "start": ("Start time", "started", "id"),
    "total": ("Total time", "-total", "-id"),
    "slowest": ("Time in the environment", "-taxed_seconds", "-id"),
}


class RolloutList:
    """templates/jobs/timeline.html shows it."""

    def __init__(self, plan: Plan, query: QueryDict) -> None:
        self._plan, self._query, self._audit = plan, query, plan.job.audit
        self.form = form = PagedForm(query, order=_ORDERS)
        form.fields["step"] = forms.CharField(required=False, max_length=LONGEST_LABEL)
        self.faults: list[str] = []
        self.subject = ""
        self._filter: dict[str, str] = {}
        stored = self._of_choice(plan.job.rollouts.all())
        self._usual_order = "total" if "finding" in self._filter else "start"
        self._order = form.chosen("order", self._usual_order)
        self.faults += map(str, form["order"].errors)
        fields = _ORDERS[self._order][1:]
        # Counting off IDs needs only the index, so the last page is nearly as quick as the first.
        self.page = form.page_of(stored.order_by(*fields).values_list("pk", flat=True), ROLLOUTS_A_PAGE)
        self._shown = list(
            as_rollouts(StoredRollout.objects.filter(pk__in=list(self.page)).order_by(*fields))
        )
        self._waits = self._slot_waits()
        self.has_waits, self.has_failures = any(self._waits), any(each.failure for each in self._shown)

    def url(self, **chosen: object) -> str:
        query = {**hidden_fields(self._query, FLEET), **chosen}
        return reverse("job", args=[self._plan.job.pk], query=query, fragment="timeline")

    def orders(self) -> list[Link]:
        usual = {self._usual_order: self.url(**self._filter)}
        return [
            Link(text, usual.get(name) or self.url(**self._filter, order=name), name == self._order)
            for name, (text, *_) in _ORDERS.items()
        ]

    def carried(self) -> Mapping[str, list[str]]:
        return hidden_fields(self._query, (*FLEET, "order"))

    def rows(self) -> list[tuple[Rollout, float, float]]:
        pairs = zip(self._shown, self._waits, strict=True)
        return [(each, wait, taxed_seconds(each.seconds())) for each, wait in pairs]

    @cached_property
    def chart(self) -> Figure | None:
        if not (self._audit.seconds and self._shown):
            return None
        return timeline_chart(
            self._shown, self._audit.started if self._order == "start" else None, self._waits
        )

    def _slot_waits(self) -> list[float]:
        clock, logged = self._audit.clock, [each.queued for each in self._shown]
        # The job's arrays are large, so they are read only where they show waits that the log does not.
        if clock.limits.slots and clock.queue_seconds and None in logged and (job := self._plan.recorded):
            return slot_waits_of(job, [each.key for each in self._shown])
        return [each or 0 for each in logged]

    def _of_choice(self, stored: QuerySet[StoredRollout]) -> QuerySet[StoredRollout]:
        findings = {str(number): each for number, each in enumerate(self._audit.findings, 1)}
        if number := self._query.get("finding"):
            if (finding := findings.get(number)) and (keys := finding.rollout_keys):
                worst = f" These are the worst {len(keys)} of its {finding.rollouts:,} rollouts."
                self.subject = finding.text + worst * (len(keys) < finding.rollouts)
                self._filter = {"finding": number}
                return stored.filter(key__in=keys)
            self.faults.append("The job has no such finding with rollouts of its own, so all are shown.")
        elif self._query.get("step"):
            step = self.form.chosen("step")
            if step and (its := stored.filter(iteration=step)).exists():
                self.subject, self._filter = f"These are the rollouts of step {step}.", {"step": step}
                return its
            self.faults.append("The job has no such step, so all of its rollouts are shown.")
        return stored
