"""The programs and commands that took the most time. Only staff see them."""

from collections.abc import Sequence
from os.path import commonprefix

from dashboard.presentation.table import Cell, Row, Table
from measurements import units
from measurements.jobs.audit import Audit
from measurements.jobs.slow_commands import SlowProgram

WIDTH_ON_A_PAGE = 120


def command_table(audit: Audit, most: int | None = None, width: int = WIDTH_ON_A_PAGE) -> Table | None:
    """Each of the `most` programs is followed by its costliest commands, unless it had only one."""
    rows = []
    for program in audit.programs[:most]:
        commands = [each for each in audit.commands if each.program == program.program]
        texts = told_apart([each.command for each in commands], width)
        if commands and commands[0].runs == program.runs:
            rows.append(Row("", _cells(program), command=texts[0]))
            continue
        rows.append(Row("", _cells(program), command=program.program or "(other)"))
        rows += [
            Row("of which", _cells(each), command=text) for each, text in zip(commands, texts, strict=True)
        ]
    caption = "The programs that took the most time"
    return Table(caption, ("runs", "mean", "total"), rows, corner="command") if rows else None


def told_apart(commands: Sequence[str], width: int) -> list[str]:
    """Each on one line of that width, which shows where they begin to differ."""
    lines = [" ".join(each.split()) for each in commands]
    shared, head = len(commonprefix(lines)) * (len(lines) > 1), width // 3  # noqa: RUF071
    texts = []
    for line in lines:
        if len(line) > width and shared > width - head:
            line = f"{line[:head]}…{line[min(shared - head, len(line) - width + head + 1) :]}"
        texts.append(line if len(line) <= width else f"{line[: width - 1]}…")
    return texts


def _cells(slow: SlowProgram) -> list[Cell]:
    return list(
        map(Cell, (f"{slow.runs:,}", units.period(slow.seconds / slow.runs), units.period(slow.seconds)))
    )
