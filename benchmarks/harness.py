"""Is the stopwatch true, and what does the harness itself cost?"""

import shlex
import statistics
import subprocess
import time

from benchmarks.delaying_driver import DelayingDriver, Delays
from benchmarks.figures import show
from benchmarks.workplace import home, measure, ready, site, spec
from workers.drivers.contract import Image
from workers.probes.backend.probed import ProbedBackend
from workers.probes.host import harness_overhead_us
from workers.probes.timing.halt import Halt

WAIT_SECONDS = 0.1
BURST = 256
SCRIPTS = {
    "start": 'sleep 0.2; mkdir "$1"',
    "exec": 'sleep 0.05; cd "$1" && sh -c "$2"',
    "stop": 'sleep 0.1; rm -r "$1"',
}


def main() -> None:
    show("harness inside one timed operation", harness_overhead_us(), " µs", at_most=20)

    backend = ProbedBackend(
        "waiting", DelayingDriver(Delays(create_seconds=WAIT_SECONDS), site("waiting")), Halt()
    )
    backend.prepare(Image("none"))
    [burst] = measure([backend], {"burst": {"rounds": 10, "warm": [BURST], "cold": []}}).values()
    assert not burst.failed
    show(f"burst of {BURST} that wait 100 ms, median read", burst.metrics["startup"].median or 0, " ms", 105)
    show("  trials began late by, p95", burst.late_p95_ms or 0, " ms")

    _read_known_sleeps()


def _read_known_sleeps() -> None:
    folder = shlex.quote(str(home()))
    commands = {name: ["sh", "-c", f"cd {folder}; {script}", "-"] for name, script in SCRIPTS.items()}
    options = {name: f"{shlex.join(argv)} {{name}}" for name, argv in commands.items()}
    options["exec"] += " {command}"
    with ready(spec("sleeper", "command", **options)) as bench:
        [read] = measure(bench.backends, {"warm": {"rounds": 15}}, execs=3).values()

    def bare_ms(argv: list[str]) -> float:
        started = time.perf_counter()
        subprocess.run([*argv, "bare", "echo 1"], check=True, stdout=subprocess.PIPE)
        return (time.perf_counter() - started) * 1000

    rounds = [[bare_ms(argv) for argv in commands.values()] for _ in range(15)]
    start, run, stop = map(statistics.median, zip(*rounds, strict=True))
    expected = {
        "create": (200, start),
        "startup": (250, start + run),
        "exec": (50, run),
        "teardown": (100, stop),
    }
    for metric, (slept, bare) in expected.items():
        what = f"{metric} of scripts that sleep {slept} ms and take {bare:.1f} ms when run bare"
        show(what, read.metrics[metric].median or 0, " ms")
