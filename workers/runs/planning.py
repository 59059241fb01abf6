"""From a stored run to the job that a probe performs."""

from dataclasses import replace
from pathlib import Path

from django.conf import settings

from measurements.models import Backend, Participant, Run
from workers.images.store import Link
from workers.probes.bench import BackendSpec
from workers.probes.jobs import Measure
from workers.probes.suites import Suite
from workers.runs.backends import spec_of
from workers.runs.requests import CapacityRequest, request_of


def suite_of(run: Run) -> Suite:
    return Suite.model_validate(run.request["suite_content"])


def spec_for(participant: Participant, backend: Backend, many_images: bool = False) -> BackendSpec:
    earlier = backend.participants.all() if many_images else []
    used = frozenset(cost.image for each in earlier for cost in each.facts.preparations)
    return replace(spec_of(backend), name=participant.name, images_used=used, hardware=backend.hardware)


def job_of(run: Run, specs: list[BackendSpec]) -> Measure:
    request, suite = request_of(run), suite_of(run)
    return Measure(
        backends=specs,
        suite_name=Path(request.suite).stem,
        suite=suite,
        scenarios=request.scenarios_of(suite),
        link=Link.parse(request.link),
        seed=request.seed or 0,
        host_name=settings.ENVTAX_HOST,
        trials=None if request.task_folders else request.trials,  # their suite has counted them
        image=request.image,
        limits=request.limits if isinstance(request, CapacityRequest) else None,
    )
