"""What an audit has read, and has not yet stored."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, NamedTuple

import msgspec

from measurements.jobs.rollout import ROLLOUTS_A_BATCH, Rollout, taxed_seconds
from measurements.jobs.tally import JobTally


class Entry(NamedTuple):
    key: str
    started: float | None
    taxed_seconds: float
    total: float
    iteration: str
    record: str
    moments: list[float]


class PendingAudit:
    """The records wait in `file`, since a large job's do not fit in memory."""

    def __init__(self, rollouts: Iterable[Rollout], file: IO[bytes]) -> None:
        self.tally = JobTally()
        self.runs: dict[str, str] = {}
        """Each rollout's run, by its key."""
        self._file, self._batch_count, self._sum = file, 0, 0
        entries = map(self._add, rollouts)
        while batch := list(islice(entries, ROLLOUTS_A_BATCH)):
            pickle.dump(batch, file)
            self._batch_count += 1

    def _add(self, rollout: Rollout) -> Entry:
        self.runs[rollout.key] = rollout.run
        record = msgspec.json.encode(msgspec.structs.replace(rollout, run="", moments=[]))
        self._sum += int(rollout.key, 16) * (1 + zlib.crc32(record))
        taxed = float(taxed_seconds(self.tally.add(rollout).seconds))
        found_by = rollout.key, rollout.started, taxed, float(rollout.total or 0), rollout.iteration
        return Entry(*found_by, record.decode(), rollout.moments)

    @property
    def digest(self) -> str:
        """It does not depend on the rollouts' order."""
        return f"{self._sum % 2**128:032x}"

    def batches(self) -> Iterator[list[Entry]]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._batch_count))
