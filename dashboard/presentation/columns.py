"""A table as columns of text. Those that do not fit continue below, beside the same names."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import TextWrapper

from django.utils.text import Truncator
from rich.cells import cell_len

from dashboard.presentation.marks import mark_texts
from dashboard.presentation.table import Row, Table
from dashboard.presentation.wrapping import WIDTH, printable, wrap

GAP = 2
COMMAND_WIDTH = 50
# With less room than this, wrapped text is harder to read than a second table.
NARROWEST_TEXT = 24
# Tried in turn, until the table fits.
HEADING_WIDTHS = (WIDTH, 14, 10, 1)


def short(command: str) -> str:
    return Truncator(" ".join(command.split())).chars(COMMAND_WIDTH)


def table_lines(table: Table) -> Iterator[str]:
    """Each line of figures begins with its row's name, so `grep NAME` finds them all."""
    corner = f"rank  {table.corner}" if table.ranked else table.corner
    names = [_name(table, row) for row in table.rows]
    first = min(max(map(cell_len, [corner, *names])), WIDTH - GAP - NARROWEST_TEXT)
    room = WIDTH - first - GAP
    texts = [_texts(table, row) for row in table.rows]
    full = [each for each in texts if len(each) > 1]
    columns = [list(column) for column in zip([*table.headings, "marks"], *full, strict=True)]
    if not any(columns[-1][1:]):
        columns.pop()
    for number, block in enumerate(_blocks(columns, room)):
        widths = [first, *block.values()]
        yield from [""] * bool(number)
        yield from _line([corner, *(columns[place][0] for place in block)], widths)
        for row, name, cells in zip(table.rows, names, texts, strict=True):
            if not number and (title := table.title_above(row)):
                yield f"{title}:"
            if len(cells) == 1:
                yield from () if number else _line([name, *cells], [first, room])
            elif not number or any(cells[place] for place in block):
                yield from _line([name, *(cells[place] for place in block)], widths)


def _width(text: str) -> int:
    return cell_len(printable(text))


def _name(table: Table, row: Row) -> str:
    name = printable(" ".join(filter(None, [row.name, short(row.command)])))
    return f"{row.rank:4}  {name}" if table.ranked else name


def _texts(table: Table, row: Row) -> list[str]:
    """Its cells and then its marks, or only why it has no figures."""
    marks = ", ".join(mark_texts(table.marking.on_row(row.all_marks))) if table.explained else ""
    if len(row.cells) < len(table.headings):
        return [f"{row.why_empty} ({marks})" if marks else row.why_empty]
    return [*(cell.plain for cell in row.cells), marks]


def _blocks(columns: Sequence[Sequence[str]], room: int) -> list[dict[int, int]]:
    """The width of each column, by its place. Headings wrap first, and then the last column."""
    for heading_width in HEADING_WIDTHS:
        wrap_heading = TextWrapper(heading_width, break_long_words=False, break_on_hyphens=False).wrap
        widths = [max(map(_width, [*wrap_heading(heading), *texts])) for heading, *texts in columns]
        if sum(widths) + GAP * (len(widths) - 1) <= room:
            break
    blocks: list[dict[int, int]] = [{}]
    left = room
    for place, width in enumerate(widths):
        words = (cell_len(word) for text in columns[place] for word in text.split())
        can_wrap = place == len(widths) - 1 and left >= max([NARROWEST_TEXT, *words])
        if width > left and blocks[-1] and not can_wrap:
            blocks.append({})
            left = room
        blocks[-1][place] = min(width, left)
        left -= width + GAP
    return blocks


def _line(texts: Sequence[str], widths: Sequence[int]) -> Iterator[str]:
    wrapped = [wrap(text, width, hang="") for text, width in zip(texts, widths, strict=True)]
    for pieces in zip_longest(*wrapped, fillvalue=""):
        padded = (each + " " * (width - cell_len(each)) for each, width in zip(pieces, widths, strict=True))
        line = (" " * GAP).join(padded).rstrip()
        # A long link or command stays whole, and starts further left.
        yield from [line] if cell_len(line) <= WIDTH else wrap(" ".join(line.split()))
