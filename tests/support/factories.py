"""Seeded, made-up results for tests. No figure here was measured.

make_run()                                     # eager, dsec-style and docker; warm and cold; 20 rounds
make_run({"a": 100, "b": 120}, ["warm"])       # by median warm startup in ms
make_run({"a": Fake(failure_rate=1)}, EVERY_CASE, origin="imported")
store_series(make_run({}), "a", Case("warm"), samples_of([1, 2, 3]))    # exact values
"""

import random
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from measurements.formats.older_facts import current_facts
from measurements.recorded.conditions import BackendFacts, Conditions, Host, Preparation
from measurements.samples import PART_OF, Case, Sample, Status
from measurements.statistics.summary import summarize

START = datetime(2026, 1, 5, 12, tzinfo=UTC)
EVERY_CASE = (
    Case("warm"),
    Case("cold", "cold"),
    Case("burst", "warm", 4),
    Case("burst", "warm", 16),
    Case("burst", "cold", 4),
    Case("steady", rate=20),
    Case("state"),
    Case("episode"),
    Case("episode", "cold"),
    Case("update"),
    Case("quota", mode="fixed"),
    Case("quota", mode="elastic"),
    Case("boot", mode="restore"),
    Case("boot", mode="full"),
)
CONDITIONS = Conditions(
    host=Host(name="test-host", cpu="Test CPU", cores=8, memory_mb=16384, kernel="6.1.0"),
    load_before=0.1,
    load_after=0.4,
    envtax_version="0.1.0",
    suite="quick",
    suite_digest="sha256:" + "5" * 64,
    image="standard",
    image_digest="sha256:" + "a" * 64,
    link="1Gbit/s",
    cpus_asked=1,
    memory_mb_asked=512,
    seed=1,
    overhead_us=2.0,
    scenario_settings={},
)
ARRIVALS = 10
STEPS = 5


@dataclass(frozen=True)
class Fake:
    """A made-up backend. Times left as None follow `startup_ms`."""

    startup_ms: float = 100
    exec_ms: float | None = None
    teardown_ms: float | None = None
    cold_ms: float | None = None
    noise: float = 0.05
    cold_bytes: int = 5_000_000
    late_ms: float = 0.2
    failure_rate: float = 0
    """Exactly this share of trials, rounded down, times out in startup."""
    error: str = "no answer within 30 s"
    lost_ms: float | None = 30_000
    rewards: dict = field(default_factory=dict)
    """By image, where it is not 1."""
    unsupported: dict = field(default_factory=dict)
    """Reasons by scenario or by metric."""
    problem: str = ""
    """It could not run, and has no series."""
    driver: str = "command"
    family: str = "real"
    system: str = ""
    attested: bool = False
    options: dict = field(default_factory=dict)
    facts: BackendFacts = field(default_factory=lambda: BackendFacts(version="1.0"))


def _reference(name, system, startup_ms, **more):
    return Fake(startup_ms, driver=name, family="reference", system=system, **more)


KNOWN = {
    "process": Fake(
        2, driver="process", unsupported={"cold": "it has no image"}, facts=BackendFacts(own_image=True)
    ),
    "docker": Fake(300, cold_ms=9000, cold_bytes=110_000_000, driver="docker", system="Docker"),
    "eager": _reference("eager", "", 12, cold_ms=2500, cold_bytes=110_000_000),
    "dsec-style": _reference("dsec-style", "DSec", 8, cold_ms=100, unsupported={"fork": "it cannot fork"}),
    "dsec-style-pool": _reference("dsec-style-pool", "DSec", 1, cold_ms=100),
    "weenv-style": _reference("weenv-style", "WeEnv", 10, cold_ms=110),
    "agentenv-style": _reference(
        "agentenv-style", "AgentENV", 200, cold_ms=500, facts=BackendFacts(emulated_cpu=True)
    ),
}


def make_run(
    backends=("eager", "dsec-style", "docker"),
    cases=("warm", "cold"),
    *,
    rounds=20,
    seed=0,
    images=(),
    **run_fields,
):
    """A stored, finished run.

    `backends` is names (see KNOWN), or a dict from name to a Fake or a startup in ms. `cases` holds Cases or
    scenario names. `conditions=` takes Conditions, and any other keyword is a field of Run.
    """
    from measurements.models import Run, Series

    conditions = run_fields.pop("conditions", CONDITIONS)
    now = run_fields.get("created_at") or datetime.now(UTC)
    defaults = {"status": "finished", "started_at": now, "finished_at": now, "host": conditions.host.name}
    run = Run.objects.create(recorded_conditions=conditions.model_dump(mode="json"), **defaults | run_fields)
    if not isinstance(backends, dict):
        backends = {name: KNOWN.get(name, Fake(100 * 1.5**place)) for place, name in enumerate(backends)}
    for name, fake in backends.items():
        fake = fake if isinstance(fake, Fake) else Fake(fake)
        participant = _add_participant(run, name, fake, images)
        for case in [] if fake.problem else _as_cases(cases):
            if reason := fake.unsupported.get(case.scenario):
                Series.objects.create(participant=participant, unsupported=reason, **Series.fields_of(case))
                continue
            samples = make_samples(case, fake, rounds=rounds, seed=f"{seed} {name}", images=images)
            lacking = fake.unsupported.keys() & {"pause", "resume", "snapshot", "fork"}
            reasons = {metric: fake.unsupported[metric] for metric in lacking if case.scenario == "state"}
            store_series(run, name, case, samples, unsupported_metrics=reasons)
    return run


def store_series(run, name, case, samples, **series_fields):
    """Store exactly these samples, adding the backend to the run if it is new."""
    from measurements.models import Series
    from measurements.storage.sample_table import write_samples

    participant = run.participants.filter(name=name).first() or _add_participant(run, name, Fake(), ())
    series = Series.objects.create(participant=participant, **Series.fields_of(case), **series_fields)
    write_samples(series, samples)
    series.refresh_summary()
    return series


def samples_of(durations_ms, metric="startup"):
    """One trial a round, with one sample each. None is a failure."""
    return [
        Sample(trial, metric, Status.FAILED, round=trial, error="it broke")
        if ms is None
        else Sample(trial, metric, duration_ms=float(ms), round=trial)
        for trial, ms in enumerate(durations_ms)
    ]


def make_summary(case=EVERY_CASE[0], fake=None, **options):
    """A summary without a database."""
    return summarize(case, make_samples(case, fake or Fake(), **options))


def make_samples(case, fake, *, rounds=20, seed=0, images=()):
    """Samples shaped as the probe stores them."""
    chance = random.Random(f"{seed} {case!r}")
    per_round = ARRIVALS if case.scenario == "steady" else case.concurrency
    trials = range(rounds * per_round)
    failing = set(chance.sample(trials, int(fake.failure_rate * len(trials) + 1e-9)))
    samples = []
    for trial in trials:
        round_, place = divmod(trial, per_round)
        gap = place / case.rate if case.scenario == "steady" else 0
        at = START + timedelta(seconds=30 * round_ + gap)
        image = images[round_ % len(images)] if images else ""
        shared = Sample(trial, "", round=round_, started_at=at, image=image)
        if trial in failing:
            failure = replace(shared, status=Status.TIMEOUT, error=fake.error, lost_ms=fake.lost_ms)
            samples += [replace(failure, metric="create"), replace(failure, metric="startup")]
            continue
        noise = 1.0
        for metric, ms, extra in _operations(case, fake, place, image):
            if PART_OF.get(metric, metric) in fake.unsupported:
                continue
            if metric not in PART_OF.values():
                noise = chance.lognormvariate(0, fake.noise)
            samples.append(
                replace(shared, metric=metric, duration_ms=round(ms * noise, 6), started_at=at, **extra)
            )
            if metric not in PART_OF:
                at += timedelta(milliseconds=ms * noise)
    return samples


def _operations(case, fake, place, image):
    """The metric, typical duration and other fields of each sample of a successful trial."""
    startup, on_startup = fake.startup_ms, {}
    if case.cache == "cold" or case.scenario == "update":
        startup = fake.cold_ms or 10 * startup
        on_startup["bytes_fetched"] = fake.cold_bytes if place == 0 or case.scenario != "burst" else None
    startup *= case.concurrency**0.5 * (30 if case.mode == "full" else 1)
    if case.scenario in ("burst", "steady"):
        on_startup["late_ms"] = fake.late_ms
    if case.scenario == "burst":
        on_startup["memory_bytes"] = 4_000_000
    exec_ms = fake.startup_ms / 10 if fake.exec_ms is None else fake.exec_ms
    echo = {"command": "echo $((6 * 7))", "output": "42\n"}
    state = {"pause": 0.2, "resume_call": 0.2, "resume": 0.3, "snapshot": 2, "fork": 1}
    middle = {
        "state": [(metric, share * fake.startup_ms, {}) for metric, share in state.items()],
        "episode": [("step", 4 * exec_ms, echo)] * STEPS
        + [("verify", 10 * exec_ms, {"reward": fake.rewards.get(image, 1.0), **echo})],
        "update": [],
        "quota": [("exec", 400 if case.mode == "elastic" else 1000, echo)],
    }.get(case.scenario, [("exec", exec_ms, echo)] * 3)
    publish = [("publish", 3 * startup, {"bytes_published": 2 * fake.cold_bytes})]
    return [
        *(publish if case.scenario == "update" else []),
        ("create", 0.8 * startup, {}),
        ("startup", startup, on_startup | echo),
        *middle,
        ("teardown", fake.startup_ms / 5 if fake.teardown_ms is None else fake.teardown_ms, {}),
    ]


def _add_participant(run, name, fake, images):
    from measurements.models import Backend, Participant

    prepared = [
        Preparation(
            image=image,
            digest=f"sha256:{place:064x}",
            unpacked_bytes=300_000_000,
            seconds=1.5,
            bytes_fetched=0,
        )
        for place, image in enumerate(images or ["standard"])
    ]
    usual = {"preparations": tuple(prepared), "cpus_seen": 1.0, "memory_mb_seen": 512}
    facts = fake.facts.model_copy(
        update={name: value for name, value in usual.items() if name not in fake.facts.model_fields_set}
    )
    return Participant.objects.create(
        run=run,
        backend=Backend.objects.filter(name=name).first(),
        name=name,
        driver=fake.driver,
        options=fake.options,
        family=fake.family,
        system=fake.system,
        attested=fake.attested,
        recorded_facts=current_facts(facts, fake.driver, fake.options).model_dump(mode="json"),
        problem=fake.problem,
        teardown_verified=not fake.problem,
    )


def _as_cases(wanted):
    for each in wanted:
        yield from (
            [each] if isinstance(each, Case) else [case for case in EVERY_CASE if case.scenario == each]
        )
