"""A training loop on real Docker sandboxes. Changed loops take turns with it, on the same episodes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from random import Random

from benchmarks.figures import show
from benchmarks.plan_truth.checking import audited, check, cpus_watched, predicted
from benchmarks.training_loop import Episode, Group, Settings, Trainer
from benchmarks.workplace import docker_with_image, envtax, home

STEPS = 8
LOOK, HANG = "cat timeslots/schedule.py", "tail -f README.md"
# Starting programs is what gVisor makes slow.
LIST = "for file in timeslots/*.py tests/*.py; do wc -l $file; done"
COMPUTE = "python3 -c 'sum(range(12_000_000))'"
OVERSAMPLE = "oversample=0.25"

Dataset = list[list[Group]]


def capped() -> None:
    """Too few slots, and in each step a command that hangs."""
    chance, base = Random(1), Settings(train_seconds=1, slots=2, starts=1, timeout=4)

    def episode(step: int, place: int) -> Episode:
        return Episode("t", [(chance.uniform(0.8, 1.6), HANG if place == 3 + step % 3 else LOOK)])

    dataset = _dataset(episode, groups=3)
    check(
        *_really(
            "capped",
            dataset,
            base,
            {"slots=6": replace(base, slots=6), "timeout=1": replace(base, timeout=1)},
        )
    )


def queued() -> None:
    """One start at a time."""
    chance, base = Random(2), Settings(train_seconds=3.5, starts=1)
    dataset = _dataset(lambda *_: Episode("t", [(chance.uniform(1, 1.6), LIST)]), groups=4)
    changed = {
        "starts=2": replace(base, starts=2),
        "pool=8": replace(base, pool=8),
        "backend=gvisor": replace(base, backend="gvisor"),
    }
    job, saved = _really("queued", dataset, base, changed)
    _replay(job, "docker", "gvisor")
    check(job, saved)


def straggling() -> None:
    """One group in four takes the model much longer."""
    chance, base = Random(3), Settings(train_seconds=1, starts=1)

    def episode(step: int, place: int) -> Episode:
        return Episode("t", [(chance.uniform(0.4, 0.6) * (9 if place == 2 * (step % 4) else 1), LOOK)])

    check(*_really("straggling", _dataset(episode, groups=4), base, {OVERSAMPLE: base}))


def busy() -> None:
    """The CPUs are the limit, so more slots gain little."""
    chance, base = Random(4), Settings(train_seconds=1, slots=3)
    dataset = _dataset(
        lambda *_: Episode("t", [(chance.uniform(0.1, 0.3), COMPUTE) for _ in range(2)]), groups=6
    )
    job, saved = _really("busy", dataset, base, {"slots=12": replace(base, slots=12)}, most_busy=None)
    from_log = predicted(job, "slots=12")
    _replay(job, "docker", "--concurrency", "12")
    replayed, real = predicted(job, "slots=12"), saved["slots=12"]
    for source, change in (("the log alone", from_log), ("one replay", replayed)):
        print(
            f"  from {source}: {'up to ' * change['is_upper_bound']}{change['saved']:.1%}, really {real:.1%}"
        )
    show("the log's answer is an upper bound", from_log["is_upper_bound"], at_least=1)
    show("it is above the real saving by", 100 * (from_log["saved"] - real), " points", at_least=0)
    show("after the replay it is off by", 100 * abs(replayed["saved"] - real), " points", at_most=5)


def _dataset(episode: Callable[[int, int], Episode], groups: int) -> Dataset:
    """Groups of two."""
    return [
        [[episode(step, 2 * group + each) for each in range(2)] for group in range(groups)]
        for step in range(STEPS)
    ]


def _really(
    name: str, dataset: Dataset, base: Settings, changed: Mapping[str, Settings], most_busy: float | None = 50
) -> tuple[str, dict[str, float]]:
    """The unchanged loop's job, and what each change saved."""
    print(f"{name}:")
    with docker_with_image() as (host, image):
        trainers = {each: Trainer(host, image, its) for each, its in {"": base, **changed}.items()}
        with cpus_watched("the loops", most_busy):
            for step, groups in enumerate(dataset):
                for setting in Random(step).sample(list(trainers), len(trainers)):
                    spare = [dataset[step - 1][0]] if setting == OVERSAMPLE else []
                    trainers[setting].step(groups, spare)
    seconds = {setting: sum(trainer.step_seconds) for setting, trainer in trainers.items()}
    job = audited(trainers[""].write_log(home() / f"{name}.csv"))
    return job, {setting: 1 - seconds[setting] / seconds[""] for setting in changed}


def _replay(job: str, *arguments: str) -> None:
    with docker_with_image():
        envtax("measure", *arguments, "--job", job)
