"""A run on a list of images: the slowest, what preparing each cost, and rewards that differ."""

from collections.abc import Iterable
from dataclasses import dataclass

from measurements.conditions import Preparation
from measurements.models import Participant, Run, Series
from measurements.samples import Case
from measurements.scenarios import KINDS
from measurements.statistics.images import ImageSummary


@dataclass(frozen=True)
class ImageRow:
    """One image. Each dict goes by backend name, and lacks the backends with nothing to say."""

    image: str
    results: dict[str, ImageSummary]
    median_ms: dict[str, float]
    preparations: dict[str, Preparation]
    rewards: dict[str, tuple[float, ...]]
    """From every episode of the run, whichever case was asked for."""

    @property
    def reward_differs(self) -> bool:
        return len(set(self.rewards.values())) > 1


def image_report(
    run: Run, case: Case, metric: str = "startup", names: Iterable[str] | None = None
) -> list[ImageRow]:
    """Slowest first, by the slowest backend. Empty unless the run used several images."""
    participants = run.participants.all() if names is None else run.participants.filter(name__in=list(names))
    preparations = _preparations(participants)
    rewarded = [name for name, kind in KINDS.items() if kind.real_commands]
    series = Series.objects.filter(participant__in=participants, scenario__in=[case.scenario, *rewarded])
    results: dict[str, dict[str, ImageSummary]] = {}
    rewards: dict[str, dict[str, tuple[float, ...]]] = {}
    for each in series.select_related("participant"):
        name = each.participant.name
        for found in each.summary.images if each.summary else ():
            if each.case == case:
                results.setdefault(found.image, {})[name] = found
            if found.rewards:
                given = rewards.setdefault(found.image, {})
                given[name] = tuple(sorted({*given.get(name, ()), *found.rewards}))

    rows = [
        ImageRow(
            image=image,
            results=results.get(image, {}),
            median_ms={
                name: found.median_ms[metric]
                for name, found in results.get(image, {}).items()
                if metric in found.median_ms
            },
            preparations=preparations.get(image, {}),
            rewards=rewards.get(image, {}),
        )
        for image in {*results, *rewards, *preparations}
    ]
    rows.sort(key=lambda row: (-max(row.median_ms.values(), default=0), row.image))
    return rows if len(rows) > 1 else []


def _preparations(participants: Iterable[Participant]) -> dict[str, dict[str, Preparation]]:
    by_image: dict[str, dict[str, Preparation]] = {}
    for participant in participants:
        for preparation in participant.facts.preparations:
            by_image.setdefault(preparation.image, {}).setdefault(participant.name, preparation)
    return by_image
