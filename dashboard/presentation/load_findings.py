"""Faults that show only under lasting load, each as a mark's text and a note on this one result."""

from collections.abc import Iterator

from measurements import units
from measurements.scenarios import Load
from measurements.selection.result import Result
from measurements.statistics.windows.rollouts import Casualties
from measurements.summary import Summary


def load_findings(result: Result, summary: Summary) -> Iterator[tuple[str, str]]:
    if rollouts := summary.rollouts:
        if rollouts.lost:
            yield (
                "sandboxes lost",
                _of_casualties(rollouts.lost, summary, "lost: the sandbox stopped answering"),
            )
        if rollouts.reset:
            yield (
                "sandboxes reset",
                _of_casualties(rollouts.reset, summary, "reset: the sandbox came back without its files"),
            )
        if rollouts.window_is_short and not result.case.is_replay:
            life = units.duration(rollouts.mean_life_ms)
            yield (
                "short window",
                f"its window was shorter than two rollouts of {life}, so it was seldom under full load",
            )
    if summary.by_cache and not summary.part("cold").trials and not result.run.is_active:
        yield "no cold start", "none of its rollouts started cold; raise cold_share or window_seconds"
    if result.case.kind.load is Load.IN_FLIGHT and result.participant.recorded_facts.get(
        "commands_take_turns"
    ):
        yield "commands queue", "it runs one command at a time across all of its sandboxes"
    if (limit := summary.start_limit) and limit.kind == "rate":
        yield (
            "starts rate-limited",
            f"it refused starts that came faster than about {limit.most:g} per second",
        )
    elif limit:
        yield "backend full", f"it refused starts while it held {limit.most:,g} sandboxes"
    if summary.timed_share < 1:
        share = units.percent(summary.timed_share)
        yield (
            "sampled timings",
            f"its medians and percentiles are from {share} of its {summary.trials:,} trials",
        )


def _of_casualties(found: Casualties, summary: Summary, how: str) -> str:
    ages = dict.fromkeys(map(units.duration, (found.youngest_ms, found.oldest_ms)))
    were = "was" if found.count == 1 else "were"
    return f"{found.count:,} of {summary.trials:,} rollouts {were} {how}, at an age of {' to '.join(ages)}"
