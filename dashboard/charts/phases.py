"""Time as bars coloured by phase: a job's rollouts on a timeline, and two jobs' mean rollouts."""

from collections.abc import Iterator, Mapping, Sequence

from dashboard.charts.figure import (
    BAD,
    INK,
    MUTED,
    PAPER,
    Axis,
    Figure,
    Trace,
    axis,
    figure,
    label,
    row_axis,
    time_unit,
)
from measurements.answers.job_comparison import Shift
from measurements.jobs.rollout import PHASES, QUEUE, Rollout
from measurements.jobs.schedule.timeline import PARTS, SLOT_WAIT, START_WAIT

# The environment's phases are in colour, from Okabe and Ito's palette, and the rest in grey.
COLOURS = {
    SLOT_WAIT: MUTED,
    START_WAIT: "#eb9a5c",
    "startup": "#d55e00",
    "setup": "#e69f00",
    "model": "var(--model)",
    "exec": "#0072b2",
    "sleep": "var(--edge)",
    "verify": "#009e73",
    "teardown": "#cc79a7",
    "unknown": MUTED,
}
_STRIPES = {"pattern": {"shape": "/", "size": 4, "fgcolor": MUTED, "bgcolor": PAPER}}
# A wait is thin, so that colour is not the only signal.
WAIT_THICKNESS = 1 / 3
LEGEND = {
    **{"orientation": "h", "traceorder": "normal", "itemclick": False, "itemdoubleclick": False},
    **{"x": 0, "y": 1.0, "yanchor": "bottom", "maxheight": 90},
}
TIMELINE_ROW_PX, FRAME_PX, PAIR_PX, LEGEND_PX = 16, 124, 180, 50
SIDES = ("before", "after")
# More would be thinner than a pixel. Neighbours are then pooled by phase.
MOST_BARS_A_ROW = 150
# Further apart on one clock, each rollout would be a sliver.
FARTHEST_APART_LIVES = 50
# As a share of the longest rollout. A shorter wait could not be seen.
SHORTEST_WAIT = 0.002

Bar = tuple[int, float, float]
"""Its row, start and seconds."""


def timeline_chart(rollouts: Sequence[Rollout], origin: float | None, waits: Sequence[float]) -> Figure:
    """On a clock that starts at `origin`. Without one, or if they are far apart, each starts at 0.
    Before it is its wait for a slot."""
    starts, longest = [each.started or 0 for each in rollouts], max(each.total or 0 for each in rollouts)
    if max(starts) - min(starts) > FARTHEST_APART_LIVES * longest:
        origin = None
    bars: dict[str, list[Bar]] = {phase: [] for phase in (SLOT_WAIT, *PHASES)}
    begins = [0.0 if origin is None or each.started is None else each.started - origin for each in rollouts]
    ends = []
    for row, (rollout, now, wait) in enumerate(zip(rollouts, begins, waits, strict=True)):
        bars[SLOT_WAIT] += [(row, now - wait, wait)] * (wait > longest * SHORTEST_WAIT)
        for phase, seconds in _pieces(rollout):
            bars[phase].append((row, now, seconds))
            now += seconds
        ends.append(now)
    lost = [row for row, rollout in enumerate(rollouts) if rollout.lost]
    marker = {"color": BAD, "symbol": "x", "size": 9}
    crosses = {
        "name": "lost",
        "x": [ends[row] for row in lost],
        "y": lost,
        "mode": "markers",
        "marker": marker,
    }
    title = f"seconds since the {'rollout' if origin is None else 'job'} began"
    rows = row_axis([label(each.name) for each in rollouts]) | {
        "tickfont": {"color": INK, "size": 10},
        "minor": {},
        "showticklabels": len(rollouts) > 1,
    }
    height = FRAME_PX + max(6, len(rollouts)) * TIMELINE_ROW_PX
    traces = [*_traces(bars, width=0.75), *[crosses | {"hoverinfo": "name"}] * bool(lost)]
    # A queue may be as old as the job, and would leave no room for the rollouts.
    span = max(ends) - min(begins)
    is_cut = any(start < min(begins) - span for _, start, _ in bars[SLOT_WAIT])
    seen = {"range": [min(begins) - span, max(ends) + span / 50]} if is_cut else {}
    return _bar_chart(traces, axis(title, **seen), rows, height)


def mean_rollout_chart(times: Mapping[str, Shift]) -> Figure:
    """Before and after, from `JobComparison.times`."""
    by_part = {{QUEUE: SLOT_WAIT, "turn": START_WAIT}.get(name, name): its for name, its in times.items()}
    bars: dict[str, list[Bar]] = {part: [] for part in PARTS if part in by_part}
    for row, side in enumerate(SIDES):
        now = 0.0
        for part, its in bars.items():
            its.append((row, now, seconds := getattr(by_part[part], side)))
            now += seconds
    return _bar_chart(_traces(bars, width=0.6), axis("seconds per rollout"), row_axis(SIDES), PAIR_PX)


def pace_chart(measure: str, pace: Shift) -> Figure:
    values = [pace.before, pace.after]
    scale, unit = (1, "") if measure == "rate" else time_unit(max(values))
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [each / scale for each in values],
        "width": 0.6,
        "marker": {"color": "var(--edge)"},
        "hovertemplate": f"%{{x:,.3r}} {unit}<extra></extra>",
    }
    across = axis(f"time of a {measure}" if unit else "rollouts per hour", ticksuffix=f" {unit}")
    return figure([trace], across, row_axis(SIDES), PAIR_PX - LEGEND_PX)


def _bar_chart(traces: Sequence[Trace], seconds: Axis, rows: Axis, height: int) -> Figure:
    return figure(traces, seconds, rows, height, barmode="overlay", showlegend=True, legend=LEGEND)


def in_flight_chart(points: Sequence[tuple[float, float]]) -> Figure:
    trace = {
        "x": [seconds for seconds, _ in points],
        "y": [count for _, count in points],
        "mode": "lines",
        "line": {"color": INK, "width": 1.5, "shape": "hv"},
        "fill": "tozeroy",
        "fillcolor": "var(--grid)",
        "hovertemplate": "up to %{y} in flight after %{x:,.0f} s<extra></extra>",
    }
    return figure([trace], axis("seconds since the job began"), axis("rollouts", rangemode="tozero"), 200)


def _pieces(rollout: Rollout) -> Iterator[tuple[str, float]]:
    timed = [(span.phase, span.seconds) for span in rollout.spans if span.seconds]
    if len(timed) <= MOST_BARS_A_ROW:
        yield from timed
        return
    # A turn has up to three phases.
    together = 3 * len(timed) // MOST_BARS_A_ROW + 1
    for first in range(0, len(timed), together):
        pooled: dict[str, float] = {}
        for phase, seconds in timed[first : first + together]:
            pooled[phase] = pooled.get(phase, 0) + seconds
        yield from pooled.items()


def _traces(bars: Mapping[str, Sequence[Bar]], width: float) -> list[Trace]:
    return [
        {
            "type": "bar",
            "orientation": "h",
            "name": phase,
            "y": [row for row, _, _ in its],
            "base": [round(start, 3) for _, start, _ in its],
            "x": (lengths := [round(seconds, 3) for _, _, seconds in its]),
            "customdata": lengths,
            "width": width if phase in PHASES else width * WAIT_THICKNESS,
            "marker": {
                "color": COLOURS[phase],
                "line": {"width": 0},
                **(_STRIPES if phase == "unknown" else {}),
            },
            "hovertemplate": f"{phase}: %{{customdata:,.3~f}} s<extra></extra>",
        }
        for phase, its in bars.items()
        if its
    ]
