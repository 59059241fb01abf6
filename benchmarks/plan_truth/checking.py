"""Sets a prediction beside what really happened."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from benchmarks.figures import show
from benchmarks.workplace import envtax

WITHIN_POINTS, LEAST_POINTS = 3, 10


def audited(log: Path) -> str:
    audit = json.loads(envtax("audit", log, "--json"))
    print(f"  limits found: {audit['limits']}; tax {audit['tax']:.1%}; fit error {audit['fit_error']:.1%}")
    return str(audit["job"])


def predicted(job: str, setting: str) -> Any:
    return json.loads(envtax("plan", job, "--set", setting, "--json"))["changes"][0]


def check(job: str, really_saved: Mapping[str, float]) -> None:
    """By each change's `--set`, the share of the time that making it saved."""
    promised = {setting: predicted(job, setting)["saved"] for setting in really_saved}
    for setting, real in really_saved.items():
        print(f"  {setting}: predicted {promised[setting]:.1%}, really {real:.1%}")
        show("  the change is worth", 100 * abs(real), " points", at_least=LEAST_POINTS)
        show(
            "  the prediction is off by",
            100 * abs(promised[setting] - real),
            " points",
            at_most=WITHIN_POINTS,
        )
    first, best = (max(each, key=each.__getitem__) for each in (promised, really_saved))
    print(f"  ranked first: {first}; really best: {best}  [{'met' if first == best else 'MISSED'}]")


@contextmanager
def cpus_watched(what: str, at_most: float | None = 50) -> Iterator[None]:
    psutil.cpu_percent()
    yield
    show(f"CPUs busy during {what}", psutil.cpu_percent(), "%", at_most=at_most)
