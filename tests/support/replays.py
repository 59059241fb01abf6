"""Made-up jobs, and made-up replays of them whose every time is known."""

import heapq
from dataclasses import replace
from datetime import timedelta
from itertools import count

from measurements.jobs.models import Replay
from measurements.jobs.replays import replay_results
from measurements.samples import Sample, Status
from tests.support.factories import CONDITIONS, START, Fake, make_run, store_series
from tests.support.logs import write_spans
from workers.runs.backends import install_built_in_backends
from workers.runs.replays.request import ReplayOptions, replaying
from workers.runs.requests import RunRequest

HEADER = "rollout,phase,start,end,iteration,backend,command,exit_code"


def write_steps(
    path,
    *,
    steps=6,
    size=12,
    slots=3,
    starts=None,
    startup=1,
    model=lambda place: 0.1 * (place % 3),
    command=2,
    backend="docker",
):
    """A synchronous job. Each rollout starts, waits for the model, runs one command and is torn down."""
    rows, now = [], 0
    for step in range(steps):
        free, starters = [now] * slots, [now] * (starts or slots)
        for place in range(size):
            began = heapq.heappop(free)
            started = max(began, heapq.heappop(starters)) + startup
            heapq.heappush(starters, started)
            asked = started + model(place)
            ran = asked + (command(place) if callable(command) else command)
            spans = [("startup", began, started), ("model", started, asked), ("exec", asked, ran)]
            for phase, start, end in [*spans, ("teardown", ran, ran + startup / 2)]:
                tail = "ls,0" if phase == "exec" else ","
                rows.append(f"{step}-{place},{phase},{start:.4f},{end:.4f},{step},{backend},{tail}")
            heapq.heappush(free, ran + startup / 2)
        now = max(free) + 5
    return write_spans(path, *rows, header=HEADER)


def timed(startup=1.0, command=lambda seconds: seconds, teardown=0.5, status=0, fails_every=0):
    """How a backend replays. `command` gives its seconds from the job's."""

    def operations(trial, recorded):
        if fails_every and trial % fails_every == 0:
            return [("startup", 30, {"status": Status.TIMEOUT, "duration_ms": None, "lost_ms": 30_000})]
        commands = [("step", command(step.seconds), {"exit_code": status}) for step in recorded.steps]
        return [
            ("create", startup, {}),
            ("startup", startup, {}),
            *commands,
            ("teardown", teardown, {}),
        ]

    return operations


def store_replay(job, backends, fakes=None, conditions=CONDITIONS, **options):
    """`backends` has a `timed` for each name, and `fakes` what else is known of any. It returns the run."""
    install_built_in_backends()
    settings = replaying(RunRequest(backends=["docker"]), job, ReplayOptions(**options), str).rollouts
    recording = settings.replay.recording
    conditions = conditions.model_copy(update={"scenario_settings": {"rollouts": settings.as_conditions()}})
    run = make_run({name: (fakes or {}).get(name, Fake()) for name in backends}, [], conditions=conditions)
    for name, operations in backends.items():
        samples, trials = [], count()
        for round, rollouts in enumerate(recording.rounds):
            for recorded, trial in zip(rollouts, trials, strict=False):
                age = 0
                for metric, seconds, fields in operations(trial, recorded):
                    at = START + timedelta(seconds=100 * trial + age)
                    age += seconds * (metric != "create")
                    sample = Sample(
                        trial, metric, Status.OK, 1000 * seconds, round, at, age_ms=1000 * age, waited_ms=0
                    )
                    samples.append(replace(sample, **fields))
        store_series(run, name, settings.case(settings.concurrency[0]), samples)
    replay_results(Replay.objects.create(job=job, run=run, plan=recording.model_dump(mode="json")))
    return run
