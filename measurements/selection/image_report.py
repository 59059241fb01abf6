"""A run on a list of images: the slowest, what preparing each cost, and rewards that differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from measurements.models import Participant, Run, Series
from measurements.recorded.conditions import TASK_IMAGE, Preparation
from measurements.samples import PART_OF, Case
from measurements.scenarios import KINDS, TOTAL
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
    def task(self) -> str:
        """In a run of Harbor tasks, the one whose image this is."""
        return self.image.rpartition(TASK_IMAGE)[0]

    @property
    def reward_differs(self) -> bool:
        return len(set(self.rewards.values())) > 1


def image_report(
    run: Run, case: Case, metric: str = "startup", names: Iterable[str] | None = None
) -> list[ImageRow]:
    """Slowest first, by the slowest backend. Empty unless the run used several images, or Harbor tasks."""
    participants = run.participants.all() if names is None else run.participants.filter(name__in=list(names))
    preparations = _preparations(participants)
    rewarded = [name for name, kind in KINDS.items() if kind.real_commands]
    series = Series.objects.filter(participant__in=participants, scenario__in=[case.scenario, *rewarded])
    results: dict[str, dict[str, ImageSummary]] = {}
    rewards: dict[str, dict[str, tuple[float, ...]]] = {}
    # Series are stored in the random order of the backends' first turns.
    for each in series.select_related("participant").order_by("participant", "pk"):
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
                name: ms
                for name, found in results.get(image, {}).items()
                if (ms := _median_ms(found, metric)) is not None
            },
            preparations=preparations.get(image, {}),
            rewards=rewards.get(image, {}),
        )
        for image in {*results, *rewards, *preparations}
    ]
    rows.sort(key=lambda row: (-max(row.median_ms.values(), default=0), row.image))
    return rows if len(rows) > 1 or run.conditions.tasks else []


def unsupported_tasks(participants: Sequence[Participant]) -> list[str]:
    """A sentence for each task and reason. It names the backends, unless it holds for all that ran."""
    ran = [each for each in participants if not each.problem]
    names: dict[tuple[str, str], list[str]] = {}
    for participant in ran:
        for refusal in participant.facts.unsupported_tasks.items():
            names.setdefault(refusal, []).append(participant.name)
    where = {key: "" if len(each) == len(ran) else f" on {', '.join(each)}" for key, each in names.items()}
    return [f"{task} is not supported{on}: {reason}." for (task, reason), on in sorted(where.items())]


def _median_ms(found: ImageSummary, metric: str) -> float | None:
    """The total is the sum of the phases' medians, which holds where each phase is one operation."""
    if metric == TOTAL and "teardown" in found.median_ms and TASK_IMAGE in found.image:
        return sum(ms for name, ms in found.median_ms.items() if name not in PART_OF)
    return found.median_ms.get(metric)


def _preparations(participants: Iterable[Participant]) -> dict[str, dict[str, Preparation]]:
    by_image: dict[str, dict[str, Preparation]] = {}
    for participant in participants:
        for preparation in participant.facts.preparations:
            by_image.setdefault(preparation.image, {}).setdefault(participant.name, preparation)
    return by_image
