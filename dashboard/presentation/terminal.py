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
    """One line for each mark that the table shows, with its cause if it has only one."""
    marking = table.marking
    on_rows = {each.mark for row in table.rows for each in marking.on_row(row.all_marks)}
    hidden = {each for each, _ in marking.on_request() if each.note or each.is_caveat}
    for mark in Mark:
        is_above = any(each.mark is mark for each in marking.common)
        if mark not in on_rows and not is_above:
            continue
        found = {each for each in hidden if each.mark is mark}
        if len(found) == 1 and (only := next(iter(found))).note:
            yield f"{only.text}: {only.note}"
            hidden -= found
        elif not is_above:
            yield f"{mark.text}: it {mark.predicate}"
        hidden -= {each for each in found if not each.note}
    if hidden:
        yield "Add --details to see every mark, with its cause."
