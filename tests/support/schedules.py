"""Sets the product's simulation beside the SimPy model."""

from random import Random

from measurements.jobs.schedule.change import Change
from measurements.jobs.schedule.changes.backend import Difference
from measurements.jobs.schedule.prediction import Measured, Prediction
from measurements.jobs.schedule.recorded import RecordedJob, Stated
from measurements.jobs.tally import JobTally
from tests.support.training.job import ModelJob
from tests.support.training.log import ORDERS, Log
from tests.support.training.loop import Setup
from tests.support.training.work import SHAPES, Workload

KINDS = ("synchronous", "asynchronous", "stale", "trainer-bound", "evaluation")


def recorded(path, **stated):
    from measurements.jobs.logs import Logs  # needs Django, which the benchmarks do not set up

    logs, tally = Logs([path]), JobTally()
    for rollout in logs.rollouts():
        tally.add(rollout)
    return RecordedJob(tally.gathering.columns(logs.training), Stated(**stated))


def predicted(job, backend=None, free=(), **changes):
    """It takes what `ModelJob.changed` does."""
    change = Change(backend=backend and "other", free=",".join(free) or None, **changes)
    return Prediction(job, change, Measured({"other": Difference(backend or {})}))


def random_job(kind, seed):
    """A job of one of KINDS, and the way in which it is logged."""
    chance = Random(f"{kind} {seed}")
    workload = Workload(
        steps=chance.choice((6, 8, 12)),
        groups=chance.choice((8, 12, 16)),
        group_size=chance.choice((2, 4)),
        turns=3,
        startup=chance.uniform(3, 15),
        start_shape=chance.choice(list(SHAPES)),
        model=chance.uniform(8, 30),
        lost=chance.choice((0, 0.03)),
    )
    size = workload.groups * workload.group_size
    slots = chance.randint(size // 4, size * 3 // 4)
    if kind in ("synchronous", "stale") and chance.random() < 0.4:
        slots = None
    # A limit shows only if starts wait behind it.
    starts = chance.choice((None, chance.randint(1, max(1, (slots or size) // 4))))
    step = size * (3 * workload.model + workload.startup + 20) / (slots or size)
    setup = Setup(
        slots=slots,
        starts=starts,
        train=step * (1.5 if kind == "trainer-bound" else chance.uniform(0.1, 0.5)),
        kind=kind if kind in ("synchronous", "evaluation") else "asynchronous",
        staleness=chance.randint(1, 2) if kind in ("stale", "trainer-bound") else None,
        in_order=chance.random() < 0.5,
        lag=chance.choice((0, 0.0004, 0.003)),
    )
    log = Log(
        queue_rows=chance.random() < 0.5,
        train_rows=chance.random() < 0.5 or setup.kind == "asynchronous",
        by_taker=chance.random() < 0.5,
        order=chance.choice(ORDERS),
        decimals=chance.choice((3, 6)),
        epoch=chance.choice((0, 1.77e9)),
    )
    return ModelJob(workload.draw(seed), setup), log


def changes_for(model):
    """Each change that applies to the job, and some pairs."""
    setup, size = model.setup, sum(map(len, model.steps[0]))
    slots, starts = 2 * (setup.slots or size // 4), 4 * (setup.starts or 1)
    faster, slower = {"startup": -2, "exec": -0.5, "teardown": -3}, {"startup": 1, "exec": 0.7}
    changes = [{"slots": slots}, {"starts": starts}, {"slots": slots, "starts": starts}]
    changes += [{"timeout": 20}, {"model_speed": 2}, {"backend": faster}, {"backend": slower}]
    changes += [{"free": ("startup",)}, {"free": ("exec", "verify")}, {"backend": slower, "timeout": 20}]
    changes += [{"pool": size // 2}]
    if setup.kind == "synchronous":
        changes += [{"pool": size, "slots": slots}, {"asynchronous": True}]
        changes += [{"oversample": 0.25}, {"oversample": 0.5, "slots": 2 * size}]
    return changes


def model_job(seed=0, **values):
    """Each value is a field of `Workload` or of `Setup`."""
    workload = {name: values.pop(name) for name in list(values) if hasattr(Workload, name)}
    return ModelJob(Workload(**workload).draw(seed), Setup(**values))
