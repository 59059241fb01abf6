"""Prints a measured figure beside its target."""

from measurements import units
from measurements.statistics.comparison import Comparison


def show(
    what: str, value: float, unit: str = "", at_most: float | None = None, at_least: float | None = None
) -> None:
    verdict = ""
    if at_most is not None:
        verdict = f"  [at most {at_most:g}: {'met' if value <= at_most else 'MISSED'}]"
    if at_least is not None:
        verdict = f"  [at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}]"
    print(f"  {what}: {value:.4g}{unit}{verdict}", flush=True)


def show_ratio(
    what: str, found: Comparison, at_most: float | None = None, at_least: float | None = None
) -> None:
    assert found.ratio is not None, f"{what}: {found.why_no_interval}"
    interval = units.interval(found.low, found.high, lambda bound: f"{bound:.4g}")
    show(what, found.ratio, f" (95%: {interval})", at_most, at_least)
