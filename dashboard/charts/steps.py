"""The time of each of a job's steps, with the part of it that is tax."""

from collections.abc import Sequence
from math import ceil
from statistics import fmean

from dashboard.charts.figure import MOST_TICKS, Figure, axis, figure, label, time_unit
from dashboard.charts.phases import COLOURS, LEGEND
from measurements import units
from measurements.jobs.clock_figures import StepFigures

# More would be thinner than a pixel on a phone. A bar is then the mean of some neighbours.
MOST_BARS = 300
NAME_LENGTH = 11


def steps_chart(steps: Sequence[StepFigures]) -> Figure:
    together = ceil(len(steps) / MOST_BARS)
    bars = [steps[first : first + together] for first in range(0, len(steps), together)]
    whole = [fmean(each.seconds for each in bar) for bar in bars]
    taxed = [fmean(each.seconds * max(0, each.tax or 0) for each in bar) for bar in bars]
    names = [" to ".join(dict.fromkeys(label(each.step) for each in (bar[0], bar[-1]))) for bar in bars]
    texts = [
        f"{name}: {units.period(seconds)}" + (f", tax {units.share(tax / seconds)}" if tax else "")
        for name, seconds, tax in zip(names, whole, taxed, strict=True)
    ]
    scale, unit = time_unit(max(whole))
    parts = [("a step’s time", whole, COLOURS["model"]), ("its tax", taxed, COLOURS["exec"])]
    traces = [
        {
            "type": "bar",
            "name": name,
            "y": [round(each / scale, 3) for each in seconds],
            "marker": {"color": colour, "line": {"width": 0}},
            "hovertext": texts,
            "hoverinfo": "text",
        }
        for name, seconds, colour in parts
        if any(seconds)
    ]
    ticks = range(0, len(bars), ceil(len(bars) / (2 * MOST_TICKS)))
    ticktext = [label(bars[tick][0].step, NAME_LENGTH) for tick in ticks]
    title = "step" if together == 1 else f"step (each bar is the mean of {together:,})"
    across = axis(title, tickvals=list(ticks), ticktext=ticktext, tickangle="auto")
    return figure(
        traces, across, axis(ticksuffix=f" {unit}"), 220, barmode="overlay", showlegend=True, legend=LEGEND
    )
