"""Of all that was measured of two backends, the results that best show how they differ for a job."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, Self

from measurements.jobs.schedule.changes.backend import Difference
from measurements.selection.basis import choose_basis, closest_to_training
from measurements.selection.cases import Selection
from measurements.selection.differences import difference_between
from measurements.selection.job_replays import Replayed
from measurements.selection.objections import Objection, unlike
from measurements.selection.results import BackendResults, Results
from measurements.selection.taxes import Taxed, Taxes
from measurements.tax.profile import Profile


class Side(NamedTuple):
    """One backend in one replay, or on the board."""

    backend: BackendResults
    replayed: Replayed | None = None

    @classmethod
    def of_board(cls, backend: BackendResults) -> Self:
        """Without other jobs' replays, and without Harbor's tasks, whose one command is a whole solution."""
        kept = {
            case: series
            for case, series in backend.series.items()
            if not (case.is_replay or series.participant.run.recorded_conditions.get("tasks"))
        }
        return cls(replace(backend, series=kept))

    @property
    def name(self) -> str:
        return self.backend.participant.name

    @property
    def doubts_image(self) -> bool:
        return bool(self.replayed and self.replayed.result.doubts_image)


class Paired(NamedTuple):
    difference: Difference
    other: Taxed
    own: Taxed


class Pairing(NamedTuple):
    selection: Selection
    profile: Profile

    def best(self, owns: Sequence[Side], others: Sequence[Side]) -> Paired | Objection | None:
        """Only other conditions are passed over. Older results must not hide that a backend now fails."""
        objection = None
        for own, other in _pairs(owns, others):
            if not (taxed := self.taxed(own, other)):
                if other.replayed and other.replayed.result.failed == other.replayed.result.rollouts:
                    return Objection.FAILS_TOO_OFTEN
                continue
            ours, theirs = taxed
            if (objection := unlike(theirs, ours)) is Objection.OTHER_CONDITIONS:
                continue
            if objection or other.doubts_image:
                return objection or Objection.OTHER_EXIT_STATUSES
            by_rollout = own.replayed and other.replayed and other.replayed.less(own.replayed)
            return Paired(by_rollout or difference_between(theirs, ours), theirs, ours)
        return objection

    def taxed(self, own: Side, *others: Side) -> list[Taxed]:
        """Each of them in one case, or nothing if they share none."""
        backends = [each.backend for each in (own, *others)]
        results = Results(backends, [each.name for each in (own, *others)])
        if not closest_to_training(results, Selection(), 0, own.backend.name):
            return []
        taxes = Taxes(results, *choose_basis(results, self.selection, self.profile, {}, own.backend.name))
        found = [taxed for each in backends if (taxed := taxes.named(each.name))]
        return found if len(found) == len(backends) else []


def _pairs(owns: Sequence[Side], others: Sequence[Side]) -> list[tuple[Side, Side]]:
    """Replays before other results, and of either, those that took turns in one run."""

    def place(pair: tuple[Side, Side]) -> tuple[bool, bool]:
        return not pair[0].replayed, len({each.backend.participant.run_id for each in pair}) > 1

    usable = (each for each in owns if not each.doubts_image)
    alike = (
        (own, other) for own, other in product(usable, others) if bool(own.replayed) == bool(other.replayed)
    )
    return sorted(alike, key=place)
