"""Where several hosts shared a load: whether each kept up with its part."""

from measurements.statistics.load import lateness
from measurements.statistics.summary_part import SummaryPart
from measurements.statistics.windows.tally import Tally

# More than any run of ours has. A file may name a new host on every row.
MOST_HOSTS = 64


class HostLoad(SummaryPart):
    name: str
    trials: int
    late_p95_ms: float | None = None


def loads_by_host(tally: Tally) -> list[HostLoad]:
    return [
        HostLoad(
            name=name,
            trials=tally.trials_by_host[name],
            late_p95_ms=lateness(each for each in tally.kept.samples if each.host == name)[1],
        )
        for name in sorted(filter(None, tally.trials_by_host))[:MOST_HOSTS]
    ]
