"""A Harbor job on runc, replayed through Harbor on gVisor, against the same job really run on gVisor."""

import json
import os
from typing import Any

from benchmarks.figures import show
from benchmarks.workplace import envtax, home
from tests.support import scripted
from tests.support.harbor import import_base_image, private_harbor

TRIALS, AT_ONCE = 12, 2
# Starting programs and touching files is what gVisor makes slow.
_CHURN = (
    "mkdir -p /work && cd /work && for i in $(seq 120); do /bin/echo $i > f$i; /bin/cat f$i; done | wc -l"
)
TURNS = [[2, "echo one > /made"], *[[2, _CHURN]] * 3, [2, "grep -r 7 /work | wc -l"]]


def main() -> None:
    with private_harbor(home() / "harbor") as harbor:
        import_base_image(harbor)
        os.environ["DOCKER_HOST"] = harbor.docker_host
        task = scripted.write_task(home() / "task", TURNS)
        gvisor = home() / "gvisor.json"
        gvisor.write_text(json.dumps({"services": {"main": {"stop_grace_period": "0s", "runtime": "runsc"}}}))

        def real_job(name: str, overlay: object) -> Any:
            options = ("-k", TRIALS, "-n", AT_ONCE, "--extra-docker-compose", overlay)
            log, _ = scripted.run_harbor(harbor, home() / name, task, *options)
            return json.loads(envtax("audit", log, "--json"))

        first = real_job("on-runc", harbor.no_grace)
        options = harbor.options(kwargs=json.dumps({"extra_docker_compose": [str(gvisor)]}))
        settings = (f"--set={name}={value}" for name, value in options.items())
        envtax("backend", "add", "harbor-gvisor", "--driver", "harbor", *settings)
        [replay] = json.loads(envtax("measure", "harbor-gvisor", "--job", first["job"], "--json"))["replay"]
        second = real_job("on-gvisor", gvisor)

    taxed = sum(second["seconds"][phase] for phase in replay["phases"])
    real = 100 * taxed / (taxed + second["seconds"]["model"])
    paid, predicted = (100 * replay[side]["tax"] for side in ("paid", "replayed"))
    print(f"  over {', '.join(replay['phases'])}; {replay['differing']} exit statuses differ")
    for name, job in (("runc", first), ("gVisor", second)):
        print(
            f"  seconds per rollout on {name}:",
            {phase: round(s / TRIALS, 2) for phase, s in job["seconds"].items()},
        )
    show("failed rollouts", first["failed"] + replay["failed"] + second["failed"], at_most=0)
    show("the job on runc", paid, "%")
    show("its replay on gVisor", predicted, "%")
    show("the job on gVisor", real, "%")
    show("the runtimes differ by", real - paid, " points", at_least=10)
    show("the prediction is off by", abs(predicted - real), " points", at_most=3)
