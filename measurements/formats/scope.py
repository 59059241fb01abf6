"""Which results an export holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When

from measurements.errors import InputError
from measurements.formats.checks import MAX_INTEGER, one_of, quote
from measurements.models import Participant, Run, Series
from measurements.samples import CACHES, CASE_FIELDS, SCENARIOS, SUMMARY_METRICS

# Runs are read a few at a time, so that an export's memory does not grow with the database.
RUNS_PER_BATCH = 25

FILTERS = ("run", "backend", *CASE_FIELDS, "metric", "series")
# Between the IDs in one value of `series`, by which a page names rows of the board.
SERIES_SEPARATOR = "."
_ORDER = (
    *("participant__run__created_at", "participant__run__id", "participant__id"),
    Case(*(When(scenario=scenario, then=place) for place, scenario in enumerate(SCENARIOS))),
    *("-cache", "concurrency", "id"),
)


@dataclass(frozen=True)
class RunBatch:
    """The chosen series of some runs, in the order of the file."""

    series: QuerySet[Series]
    participants: dict[int, Participant]
    runs: list[UUID]


@dataclass(frozen=True)
class Scope:
    series: QuerySet[Series]
    metrics: Sequence[str]
    unable: QuerySet[Participant]
    """The chosen backends that could not run, and so have no series to be found by."""
    cases: Q
    """The part of the filter on `series` that names no run or backend."""
    runs: QuerySet[Run]
    """A run that leaves these during an export may have been written only in part."""

    @classmethod
    def parse(cls, filters: Mapping[str, Sequence[str]]) -> "Scope":
        """A result must match one value of each filter. Blank values, as forms send them, do not filter."""
        chosen = {name: [_checked(name, text) for text in filters.get(name, ()) if text] for name in FILTERS}
        who = _any_of(run=chosen["run"], name=chosen["backend"])
        whose = _any_of(participant__run=chosen["run"], participant__name=chosen["backend"])
        cases = _any_of(**{name: chosen[name] for name in CASE_FIELDS})
        unable = Participant.objects.filter(who).exclude(problem="")
        if chosen["series"]:
            whose, unable = whose & Q(pk__in=[pk for ids in chosen["series"] for pk in ids]), unable.none()
        if cases:
            unable = unable.filter(Exists(Series.objects.filter(cases, participant__run=OuterRef("run"))))
        metrics = chosen["metric"] or SUMMARY_METRICS
        return cls(Series.objects.filter(whose, cases), metrics, unable, cases, Run.objects.all())

    def with_samples(self) -> "Scope":
        """Without pruned runs, of which an interrupted prune may have left a part."""
        series = self.series.filter(participant__run__pruned_at=None)
        return replace(self, series=series, unable=self.unable.none(), runs=self.runs.filter(pruned_at=None))

    def pruned_runs(self) -> int:
        """How many runs the samples CSV lacks."""
        return (
            Run.objects.filter(pk__in=self.series.values("participant__run")).exclude(pruned_at=None).count()
        )

    def batches(self) -> Iterator[RunBatch]:
        """Oldest run first."""
        held = self.series.order_by().values("participant__run").union(self.unable.order_by().values("run"))
        ids = list(Run.objects.filter(pk__in=held).order_by("created_at", "id").values_list("pk", flat=True))
        for start in range(0, len(ids), RUNS_PER_BATCH):
            some = ids[start : start + RUNS_PER_BATCH]
            participants = Participant.objects.filter(run__in=some).prefetch_related("run").in_bulk()
            # A run in progress may gain a participant after the line above.
            series = self.series.filter(
                participant__run__in=some, participant__lte=max(participants, default=0)
            )
            yield RunBatch(series.order_by(*_ORDER), participants, some)
            if self.runs.filter(pk__in=some).count() < len(some):
                raise InputError(
                    "the export is incomplete, because a run was pruned or deleted while it was being written"
                )


def _any_of(**values: list[Any]) -> Q:
    return Q(**{f"{lookup}__in": each for lookup, each in values.items() if each})


def _checked(name: str, text: str) -> Any:
    if "\0" in text:
        raise InputError(f"{name} contains a NUL")
    if known := {"scenario": SCENARIOS, "cache": CACHES, "metric": SUMMARY_METRICS}.get(name):
        return one_of(name, text, known)
    if name == "run":
        return Run.objects.by_prefix(text)
    if name == "series":
        ids = text.split(SERIES_SEPARATOR)
        if not all(re.fullmatch("[0-9]{1,18}", each) for each in ids):
            raise InputError(f"series {quote(text)} is not a list of IDs, such as 12{SERIES_SEPARATOR}15")
        return list(map(int, ids))
    if name == "concurrency" and not (re.fullmatch("[0-9]{1,10}", text) and 1 <= int(text) <= MAX_INTEGER):
        raise InputError(f"concurrency {quote(text)} is not a whole number from 1 to {MAX_INTEGER:,}")
    if name == "backend" and not Participant.objects.filter(name=text).exists():
        raise InputError(f"no run has a backend named {quote(text)}")
    if name == "variant" and not Series.objects.filter(variant=text).exists():
        raise InputError(f"no run has the variant {quote(text)}")
    return text
