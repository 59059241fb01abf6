"""Records the example job that envtax ships: a small training loop on real Docker sandboxes."""

from pathlib import Path
from random import Random

from benchmarks.training_loop import Episode, Settings, Trainer
from benchmarks.workplace import docker_with_image
from workers.probes.scenarios.agent import STEPS, VERIFIER

EXAMPLE = Path(__file__).parents[1] / "measurements/jobs/example.csv"
TRAINING_STEPS, GROUP_SIZE = 8, 4
SETTINGS = Settings(train_seconds=3, slots=8, starts=1)
_LOOK, _FIX = STEPS[:4], STEPS[4:]
TASKS = {
    "fix-the-merge": (_LOOK, _FIX),
    "fix-at-a-glance": (_LOOK[1:2], _FIX[:2]),
    "fix-from-the-source": (_LOOK[2:], _FIX),
    "fix-and-review": (_LOOK[:2], (*_FIX, "git status --short")),
}
GIVES_UP = 0.3


def main() -> None:
    chance = Random(1)

    def episode(task: str) -> Episode:
        look, fix = TASKS[task]
        commands = look if chance.random() < GIVES_UP else (*look, *fix)
        return Episode(task, [(chance.lognormvariate(-0.4, 0.4), each) for each in commands], VERIFIER)

    with docker_with_image() as (host, image):
        trainer = Trainer(host, image, SETTINGS)
        for _ in range(TRAINING_STEPS):
            tasks = chance.sample(list(TASKS), len(TASKS))
            trainer.step([[episode(task) for _ in range(GROUP_SIZE)] for task in tasks])
    trainer.write_log(EXAMPLE)
