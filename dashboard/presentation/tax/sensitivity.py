"""How a saving moves with the inputs that users know least. templates/tax/sensitivity.html shows it."""

from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.tax.savings import amount_text, saved_cell
from dashboard.presentation.tax.tables import tax_cell
from measurements import units
from measurements.answers import Answer
from measurements.answers.sweeps import Setting, Sweep
from measurements.tax.profile import Profile

_TITLES = {"spread": "If model times vary more or less", "cold_share": "If more or fewer images are cold"}


def sweep_tables(answer: Answer) -> list[Table]:
    return [_table(sweep) for sweep in answer.sweeps if sweep.settings]


def _table(sweep: Sweep) -> Table:
    first = sweep.settings[0]
    headings = [f"tax with {first.current.name}", f"tax with {first.other.name}", "time saved"]
    if first.saving.gpu_hours:
        headings.append("money per day" if first.saving.money else "GPU hours per day")
    caption = _TITLES[sweep.field] + (f", from the results of {sweep.other_case}" if sweep.other_case else "")
    rows = [Row(f"{each.value:g}{' (yours)' * each.is_yours}", _cells(each)) for each in sweep.settings]
    return Table(caption, headings, rows, corner=str(Profile.model_fields[sweep.field].title).lower())


def _cells(setting: Setting) -> list[Cell]:
    pair, worth = (setting.current, setting.other), setting.saving
    cells = [
        *map(tax_cell, pair),
        saved_cell(*pair, worth.share.value, units.signed_share(worth.share.value)),
    ]
    if amount := worth.money or worth.gpu_hours:
        cells.append(saved_cell(*pair, amount.value, amount_text(worth, amount)))
    return cells
