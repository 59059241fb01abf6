"""Records the example job that envtax ships: real Harbor on Docker, with a scripted agent."""

from random import Random

from benchmarks.workplace import envtax, home, ready, spec
from tests.support import scripted
from tests.support.harbor import private_harbor
from workers.probes.scenarios.agent import STEPS, VERIFIER

_LOOK, _FIX = STEPS[:4], STEPS[4:]
TASKS = {
    "fix-the-merge": STEPS,
    "only-look": _LOOK,
    "fix-and-stress": (*_LOOK, *_FIX, "for i in $(seq 40); do python3 -m unittest -q || exit; done"),
}


def main() -> None:
    chance = Random(1)
    with private_harbor(home() / "harbor") as harbor, ready(spec("harbor", **harbor.options())) as bench:
        image = bench.backends[0].driver.site.reference(bench.images[0])
        for name, commands in TASKS.items():
            turns = [[round(chance.lognormvariate(0.7, 0.5), 1), command] for command in commands]
            scripted.write_task(home() / "tasks" / name, turns, image, test=f"{VERIFIER} >&2")
        log, _ = scripted.run_harbor(harbor, home() / "example", home() / "tasks", "-k", 4, "-n", 4)
    envtax("audit", log)
    code = (
        "from measurements.jobs import export, models, storing;"
        "storing.EXAMPLE.write_bytes(b''.join(export.spans_csv(models.Job.objects.get(), True)))"
    )
    envtax("shell", "--no-imports", "-c", code)
