"""What a command prints: sentences, and tables with what their marks mean."""

from collections.abc import Iterable, Iterator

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
    """What the marks on the rows mean. One that holds a figure, such as "20% failed", explains itself."""
    marking = table.marking
    on_rows = [each for row in table.rows for each in marking.on_row(row.all_marks)]
    plain = {each.mark for each in on_rows if not each.wording}
    yield from (f"{mark.text}: it {mark.predicate}" for mark in Mark if mark in plain)
    visible = {Mark.REAL, *(each.mark for each in (*on_rows, *marking.common))}
    if any(each.note or each.mark not in visible for each, _ in marking.on_request()):
        yield "Add --details to see every mark, with its cause."
