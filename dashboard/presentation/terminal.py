"""What a command prints: sentences, and tables with what their marks mean."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from dashboard.presentation.columns import table_lines
from dashboard.presentation.marks import Mark
from dashboard.presentation.table import Table
from dashboard.presentation.wrapping import wrap

Part = str | Table


def as_text(parts: Iterable[Part], details: bool = False) -> str:
    """A mark is explained under the first table that has it. `details` adds those that no row shows."""
    lines: list[str] = []
    said: set[str] = set()
    for part in parts:
        if isinstance(part, str):
            lines += wrap(part)
            continue
        lines += [""] * bool(lines and lines[-1])
        lines += wrap(f"{part.caption}:") if part.caption else []
        lines += [line for text in part.marking.above() if part.explained for line in wrap(text)]
        lines += table_lines(part)
        if part.explained:
            key = [text for text in (_all_marks(part) if details else _key(part)) if text not in said]
            lines += [line for text in key for line in wrap(f"  {text}")]
            said.update(key)
    return "\n".join(lines)


def _all_marks(table: Table) -> list[str]:
    return [f"{each.text} ({names}): {each.explanation}" for each, names in table.marking.on_request()]


def _key(table: Table) -> Iterator[str]:
    """A line for each mark that the table shows: its cause if it has only one, or else its meaning."""
    marking = table.marking
    on_rows = {each.mark for row in table.rows for each in marking.on_row(row.all_marks)}
    visible = on_rows | {each.mark for each in marking.common}
    by_mark = groupby((each for each, _ in marking.on_request()), lambda each: each.mark)
    has_more = False
    for mark, (first, *others) in by_mark:
        if mark not in visible:
            has_more |= mark is not Mark.REAL
        elif first.note and not others:
            yield f"{first.text}: {first.note}"
        else:
            has_more |= bool(first.note)
            if mark in on_rows and not first.wording:
                yield f"{mark.text}: it {mark.predicate}"
    if has_more:
        yield "Add --details to see every mark, with its cause."
