"""A fair sample of a long series, of a set size: whole trials, chosen by their numbers alone."""

from measurements.samples import Sample

# Some 30 MB, and a third of a second to summarise. It leaves 600 samples beyond p99.
MOST_SAMPLES = 60_000
# Small steps keep the memory in use nearly level.
STEP = 0.85
_RANGE = 2**32
# Knuth's multiplier, which spreads any run of numbers evenly, whatever its stride.
_SPREAD = 2654435761


class Thinning:
    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.share = 1.0
        """Of the trials, the share that is kept."""

    def add(self, sample: Sample) -> None:
        if self._keeps(sample):
            self.samples.append(sample)
        while len(self.samples) > MOST_SAMPLES:
            self.share *= STEP
            self.samples = list(filter(self._keeps, self.samples))

    def _keeps(self, sample: Sample) -> bool:
        return (sample.trial + 1) * _SPREAD % _RANGE < self.share * _RANGE
