"""Chooses the rollouts to replay, and refuses a backend that must not run a model's commands."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from math import ceil
from typing import TypeVar

from django.conf import settings
from pydantic import BaseModel, ConfigDict, Field

from measurements.errors import InputError
from measurements.jobs.models import Job, as_rollouts
from measurements.jobs.recording import RecordedRollout, Recording, is_replayable
from measurements.jobs.rollout import ROLLOUTS_A_BATCH, key_of
from measurements.samples import Family
from workers.drivers.registry import driver_class
from workers.images.library import Library
from workers.images.steps import Announce
from workers.probes.load.capacity import rollouts_of
from workers.probes.scenarios.harbor_task import HarborTask
from workers.probes.scenarios.replay import NOT_ALLOWED, NOT_ISOLATED
from workers.probes.scenarios.replay_settings import ReplaySettings
from workers.probes.scenarios.rollouts import Rollouts
from workers.probes.suites.settings import MOST_AT_ONCE, MOST_IN_FLIGHT, MOST_ROUNDS
from workers.runs.backends import find_backend
from workers.runs.replays.venues import Venue, Venues, task_at
from workers.runs.requests import CapacityRequest, RunRequest

# A whole job may have taken days. So many give a steady mean, and fill each slot several times.
USUAL_ROLLOUTS, LEAST_PER_SLOT = 100, 3
LEAST_IMAGES = 6

T = TypeVar("T")
RequestT = TypeVar("RequestT", bound=RunRequest)


class ReplayOptions(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    speed: float = Field(1, ge=1, le=10_000)
    rollouts: int | None = Field(None, ge=1, le=100_000)
    concurrency: int | None = Field(None, ge=1, le=MOST_IN_FLIGHT)
    allow_reference: bool = False
    task_folders: list[str] = []

    def as_flags(self) -> list[str]:
        """Without the folders, whose names may be private."""
        numbers = self.model_dump(include={"speed", "rollouts", "concurrency"}, exclude_defaults=True)
        flags = [word for name, value in numbers.items() for word in (f"--{name}", f"{value:g}")]
        return ["--job", "ID", *flags, *["--allow-reference"] * self.allow_reference]


@dataclass
class _Round:
    keys: list[str]
    task: HarborTask | None = None


def replaying(request: RequestT, job: Job, options: ReplayOptions, announce: Announce) -> RequestT:
    """It builds or pulls the images of the job's tasks, unless the request names an image."""
    if request.hosts or set(request.scenarios) - {"rollouts"} or (request.image and options.task_folders):
        raise InputError(
            "--job runs only the `rollouts` scenario, and cannot be combined with --hosts, "
            "or with both --task and --image"
        )
    _require_safe(request.backends, options.allow_reference)
    by_venue = _replayable(job, None if request.image else Venues(options.task_folders))
    if set(by_venue) == {None} and not request.image:
        if options.task_folders:
            raise InputError("none of the job's tasks is in the folders that --task names")
        announce(
            "The job's images are not known here, so the suite's image is used. To choose another, "
            "pass --task or --image."
        )
    elif unknown := by_venue.pop(None, None) if len(by_venue) > 1 else None:
        announce(f"Rollouts left out, because their tasks or images are not known here: {len(unknown):,}.")

    is_synchronous = job.audit.profile.get("rollouts", 1) > 1
    recorded = job.audit.concurrency or 1
    at_once = options.concurrency or min(
        recorded, int(job.audit.profile["rollouts"]) if is_synchronous else sum(map(len, by_venue.values()))
    )
    if at_once > (most := MOST_AT_ONCE if is_synchronous else MOST_IN_FLIGHT):
        raise InputError(f"a replay runs at most {most:,} rollouts at once; pass a lower --concurrency")
    if isinstance(request, CapacityRequest):  # a search runs on one image, and chooses its own concurrency
        is_synchronous &= request.limits.up_to <= MOST_AT_ONCE
        by_venue = dict([max(by_venue.items(), key=lambda item: len(item[1]))])
    wanted = options.rollouts or max(USUAL_ROLLOUTS, LEAST_PER_SLOT * at_once)
    at_once = min(at_once, wanted)
    rounds = _rounds(by_venue, wanted, at_once, job, announce)
    tasks = [each.task for each in rounds if each.task]
    recording = Recording(
        rounds=[_recorded(job, each.keys) for each in rounds],
        batch=at_once if is_synchronous else None,
        stands_for=sum(map(len, by_venue.values())),
        allows_reference=options.allow_reference,
    )
    if not isinstance(request, CapacityRequest):
        count = sum(len(each.keys) for each in rounds)
        announce(f"Replaying {count:,} rollouts on each backend, {at_once:,} at a time.")
    rollouts = _with_profile(request, job).model_copy(
        update={
            "rounds": min(len(rounds) * (request.trials or 1), MOST_ROUNDS),
            "concurrency": [at_once],
            "synchronous": is_synchronous,
            "replay": ReplaySettings(
                digest=key_of(job.pk, [each.keys for each in rounds]),
                speed=options.speed,
                recording=recording,
                tasks=tasks,
            ),
            **{"steps": [], "verifier": None, "files": None, "lifecycle_only": False, "cold_share": None},
        }
    )
    return request.model_copy(
        update={
            "job": job.pk,
            "job_options": options.as_flags(),
            "rollouts": rollouts,
            "scenarios": ["rollouts"],
        }
    )


def with_profile_of(request: RequestT, job: Job) -> RequestT:
    """For a job with no commands: the suite's steps, with the job's turns and waits."""
    if "model_seconds" not in job.audit.profile:
        raise InputError(f"job {job.short_id} records neither commands nor model time")
    return request.model_copy(
        update={"rollouts": _with_profile(request, job), "job_options": ReplayOptions().as_flags()}
    )


def _with_profile(request: RunRequest, job: Job) -> Rollouts:
    recorded = {name: value for name, value in job.audit.profile.items() if name in Rollouts.model_fields}
    return rollouts_of(request.load_suite()).model_copy(update=recorded)


def _require_safe(names: Sequence[str], allow_reference: bool) -> None:
    """The probe checks again, and also looks for itself."""
    for backend in map(find_backend, names):
        if backend.lacks_isolation:
            raise InputError(f"{backend} cannot replay a job: {NOT_ISOLATED}")
        if driver_class(backend.driver).family is Family.REFERENCE and not allow_reference:
            raise InputError(
                f"{backend} cannot replay a job unless you agree with --allow-reference: {NOT_ALLOWED}"
            )


def _replayable(job: Job, venues: Venues | None) -> dict[Venue | None, list[str]]:
    """Keys in the order of their starts. A rollout that was cut short is no sample of the work."""
    by_venue: dict[Venue | None, list[str]] = {}
    for rollout in as_rollouts(job.rollouts.order_by("started", "id")):
        if not rollout.lost and any(map(is_replayable, rollout.spans)):
            by_venue.setdefault(venues.of(rollout) if venues else None, []).append(rollout.key)
    if not by_venue:
        raise InputError(
            f"job {job.short_id} records no commands to replay; `envtax tax --job` uses its turns and waits, "
            "and `envtax measure --task` runs a Harbor task's own solution"
        )
    return by_venue


def _rounds(
    by_venue: dict[Venue | None, list[str]], wanted: int, at_once: int, job: Job, announce: Announce
) -> list[_Round]:
    venues = _spread(list(by_venue), min(max(LEAST_IMAGES, wanted // at_once), wanted))
    batches_each = ceil(wanted / len(venues) / at_once)
    rounds = []
    for venue in venues:
        task = venue and task_at(venue, job.pk, Library(settings.IMAGE_LIBRARY), announce)
        if task and task.unsupported:
            announce(f"{venue} is left out: {task.unsupported}")
            continue
        keys = by_venue[venue]
        # Neighbours stay together, as they ran together.
        batches = _spread(
            [keys[first : first + at_once] for first in range(0, len(keys), at_once)], batches_each
        )
        keys = [key for batch in batches for key in batch][:wanted]
        rounds.append(_Round(list(islice(cycle(keys), max(len(keys), at_once))), task or None))
    if not rounds:
        raise InputError("none of the job's tasks can be run here; name an image to replay on with --image")
    return rounds


def _spread(items: list[T], most: int) -> list[T]:
    count = min(most, len(items))
    return [items[(2 * place + 1) * len(items) // (2 * count)] for place in range(count)]


def _recorded(job: Job, keys: list[str]) -> list[RecordedRollout]:
    found = {
        rollout.key: RecordedRollout.of(rollout)
        for first in range(0, len(keys), ROLLOUTS_A_BATCH)
        for rollout in as_rollouts(job.rollouts.filter(key__in=keys[first : first + ROLLOUTS_A_BATCH]))
    }
    return [found[key] for key in keys]
