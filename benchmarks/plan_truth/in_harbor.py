"""Real Harbor, with more trials at once and with no grace period."""

import json
from datetime import datetime
from pathlib import Path

from benchmarks.plan_truth.checking import audited, check, cpus_watched
from benchmarks.workplace import home
from tests.support import scripted
from tests.support.harbor import import_base_image, private_harbor

TRIALS, AT_ONCE, MORE_AT_ONCE = 6, 2, 3
TURNS = [[5, "echo one > /made"], [7, "cat /made"]]


def main() -> None:
    print("harbor:")
    with private_harbor(home() / "harbor") as harbor:
        import_base_image(harbor)
        task = scripted.write_task(home() / "task", TURNS)

        def run(name: str, at_once: int, *options: str) -> Path:
            with cpus_watched(name):
                log, _ = scripted.run_harbor(
                    harbor, home() / name, task, "-k", TRIALS, "-n", at_once, *options
                )
            return Path(log)

        unchanged = run("unchanged", AT_ONCE)
        changed = {
            f"slots={MORE_AT_ONCE}": run("more-at-once", MORE_AT_ONCE),
            "free=teardown": run("no-grace", AT_ONCE, "--extra-docker-compose", harbor.no_grace),
        }
    check(
        audited(unchanged), {each: 1 - _seconds(log) / _seconds(unchanged) for each, log in changed.items()}
    )


def _seconds(log: Path) -> float:
    """From the first trial's start to the last one's end, without envtax."""
    trials = [json.loads(path.read_text()) for path in log.glob("*/result.json")]
    moments = [
        datetime.fromisoformat(trial[key]) for trial in trials for key in ("started_at", "finished_at")
    ]
    return (max(moments) - min(moments)).total_seconds()
