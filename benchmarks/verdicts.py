"""On real sandboxes: is a backend ever called different from itself, and is 20% slower found?"""

import time
from collections import Counter
from dataclasses import replace
from random import Random

from benchmarks.figures import show
from benchmarks.workplace import ready, spec, take_samples
from measurements.samples import Case, Sample
from measurements.statistics.comparison import Verdict, compare
from measurements.statistics.summary import summarize
from workers.drivers.contract import AnyDriver, ExecResult

DRIVER = "dsec-style"
WARM = Case("warm")
RUNS = 20
QUICK_ROUNDS = 20
SLOWDOWN = 0.2
PILOT_ROUNDS = 200
POWER = 0.99
SIMULATED_RUNS = 400
ROUND_COUNTS = (6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 65, 80, 100, 150, 200, 300, 500)


def main() -> None:
    equal = Counter(_verdict(*_startups(QUICK_ROUNDS)) for _ in range(RUNS))
    what = f"{DRIVER} twice, {RUNS} runs of {QUICK_ROUNDS} rounds {_tally(equal)}; not told apart"
    show(what, equal[Verdict.SAME] + equal[Verdict.INCONCLUSIVE], at_least=19)

    pilot = list(zip(*_startups(PILOT_ROUNDS), strict=True))
    rounds = next(count for count in ROUND_COUNTS if _power(pilot, count) >= POWER)
    show(f"rounds for {POWER:.0%} power, by resampling a pilot of {PILOT_ROUNDS}", rounds)
    slowed = Counter(_verdict(*_startups(rounds, slow=True)) for _ in range(RUNS))
    show(f"made {SLOWDOWN:.0%} slower {_tally(slowed)}; called slower", slowed[Verdict.SLOWER], at_least=19)


def _tally(verdicts: Counter[Verdict]) -> str:
    return f"({', '.join(f'{count} {verdict}' for verdict, count in verdicts.items())})"


def _startups(rounds: int, slow: bool = False) -> tuple[list[Sample], list[Sample]]:
    """One whole run, with drivers of its own."""
    with ready(spec("a", DRIVER), spec("b", DRIVER)) as bench:
        if slow:
            _slow_down(bench.backends[0].driver)
        taken = take_samples(bench.backends, {"warm": {"rounds": rounds}}, execs=1)
    a, b = ([each for each in taken[name, WARM] if each.metric == "startup"] for name in "ab")
    return a, b


def _verdict(a: list[Sample], b: list[Sample]) -> Verdict:
    return compare(summarize(WARM, a).metrics["startup"], summarize(WARM, b).metrics["startup"], True).verdict


def _power(pilot: list[tuple[Sample, Sample]], rounds: int) -> float:
    random, found = Random(rounds), 0
    for _ in range(SIMULATED_RUNS):
        slowed, plain = [], []
        for round, pair in enumerate(random.choices(pilot, k=rounds)):
            # Either way round, so that a chance difference in the pilot lends no power.
            a, b = (replace(each, trial=round, round=round) for each in random.sample(pair, 2))
            slowed.append(replace(a, duration_ms=a.duration_ms and a.duration_ms * (1 + SLOWDOWN)))
            plain.append(b)
        found += _verdict(slowed, plain) is Verdict.SLOWER
    return found / SIMULATED_RUNS


def _slow_down(driver: AnyDriver) -> None:
    """Hold each startup's first output back by a fifth of the time that it really took."""
    create, run = driver.create, driver.exec
    starts: dict[str, float] = {}

    def noted_create(name: str) -> None:
        starts[name] = time.perf_counter()
        create(name)

    def late_exec(name: str, command: str) -> ExecResult:
        result = run(name, command)
        if started := starts.pop(name, None):
            until = started + (time.perf_counter() - started) * (1 + SLOWDOWN)
            while time.perf_counter() < until:  # a sleep would overshoot a wait this short
                pass
        return result

    vars(driver).update(create=noted_create, exec=late_exec)
