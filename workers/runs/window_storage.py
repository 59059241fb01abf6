"""Stores a window's samples as they come, and keeps their summary current without reading them again."""

from django.db.models import F

from measurements.models import Series
from measurements.sample_table import write_samples
from measurements.samples import Sample, Status
from measurements.statistics.windows.tally import Tally
from measurements.summary import summarize_tally
from workers.probes.events import TeardownsFailed

# Under SQLite's limit on the values in one statement.
TRIALS_A_STATEMENT = 10_000


class WindowStorage:
    """Each method that writes may be tried again after its transaction failed, or its reply was lost."""

    def __init__(self, series: Series) -> None:
        self.series = series
        self.tally = Tally()

    def write(self, samples: list[Sample]) -> None:
        first = samples[0]
        same = {"trial": first.trial, "metric": first.metric, "age_ms": first.age_ms}
        if not self.series.samples.filter(**same).exists():
            write_samples(self.series, samples)

    def fail_teardowns(self, failure: TeardownsFailed) -> None:
        teardowns = self.series.samples.filter(round=failure.round, metric="teardown", status=Status.OK)
        chosen = [teardowns]
        if (trials := failure.trials) is not None:
            places = range(0, len(trials), TRIALS_A_STATEMENT)
            chosen = [teardowns.filter(trial__in=trials[at : at + TRIALS_A_STATEMENT]) for at in places]
        for rows in chosen:
            rows.update(status=Status.FAILED, error=failure.cause, lost_ms=F("duration_ms"), duration_ms=None)
        self.tally = Tally()
        self.tally.add(self.series.read_samples())

    def refresh_summary(self) -> None:
        self.series.store_summary(summarize_tally(self.series.case, self.tally))
