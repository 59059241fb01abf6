"""Combines what somebody typed in an admin form with the changes that were made while it was open.

A form carries the values that it was opened with, so what was typed can be told from what was left alone.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from django import forms
from django.core import signing
from django.http import QueryDict

Row = dict[str, list[str]]
"""A form's values by input, as a browser posts them."""

_SIGNER_SALT = "envtax.opened"


@dataclass(frozen=True)
class Version:
    """An empty one stands for an object that is gone, or for a form that does not say what it showed."""

    main: Row = field(default_factory=dict)
    parts: dict[str, dict[str, Row]] = field(default_factory=dict)
    """The inline rows, by their formset's prefix and then by ID."""
    changes: int = 0
    """How many its history had."""

    @classmethod
    def of(cls, form: forms.BaseForm, formsets: Iterable[Any], changes: int) -> "Version":
        """From unbound forms."""
        parts = {
            formset.prefix: {str(each.instance.pk): _row_of(each) for each in formset.initial_forms}
            for formset in formsets
        }
        return cls(_row_of(form), parts, changes)

    @classmethod
    def from_token(cls, token: str) -> "Version":
        try:
            return cls(**signing.loads(token, salt=_SIGNER_SALT))
        except signing.BadSignature:
            return cls()

    @property
    def token(self) -> str:
        return signing.dumps(asdict(self), salt=_SIGNER_SALT, compress=True)


def differing_fields(row: Row, known: Row) -> set[str]:
    """Of those that `known` has."""
    return {_field_of(name) for name, values in known.items() if _tidy(row.get(name, [])) != values}


class Merge:
    """The form as it would be had the same edits been made to the present version."""

    def __init__(self, posted: QueryDict, opened: Version, present: Version, parent: str) -> None:
        """`parent` is the hidden input by which an inline row names its object, which may be gone."""
        self.data = posted.copy()
        self.conflicts: set[str] = set()
        """The fields that both changed, with their prefixes. They hold what was typed."""
        self._put("", self._merge("", _posted_row(posted, ""), opened.main, present.main))
        for name, stored in present.parts.items():
            for key in [key for key in self.data if key.startswith(f"{name}-") and "_FORMS" not in key]:
                del self.data[key]
            rows = list(self._rows(name, _posted_rows(posted, name), opened.parts.get(name, {}), stored))
            for place, row in enumerate(rows):
                self._put(f"{name}-{place}-", row | {parent: []})
            self._put(f"{name}-", {"TOTAL_FORMS": [str(len(rows))], "INITIAL_FORMS": [str(len(stored))]})

    def _rows(
        self, name: str, posted: list[Row], opened: dict[str, Row], present: dict[str, Row]
    ) -> Iterator[Row]:
        """Stored rows first, as a formset requires."""
        by_id = {_id_of(row): row for row in posted}
        for place, (pk, stored) in enumerate(present.items()):
            typed = by_id.get(pk, stored)
            yield self._merge(f"{name}-{place}-", typed, opened.get(pk, {}), stored) | {"id": [pk]}
        added = [row for pk, row in present.items() if pk not in opened]
        for row in posted:
            pk = _id_of(row)
            if pk in present or row.get("DELETE"):
                continue
            # Left out: a row that was removed and has no edit, and one that the other edit added too.
            if all(differing_fields(row, known) for known in ([opened[pk]] if pk in opened else added)):
                yield row | {"id": [""]}

    def _merge(self, prefix: str, typed: Row, opened: Row, present: Row) -> Row:
        differing = differing_fields(typed, present)
        ours = differing_fields(typed, opened) if opened else differing
        theirs = differing_fields(opened, present) if opened else differing
        self.conflicts |= {prefix + name for name in ours & theirs & differing}
        return typed | {name: values for name, values in present.items() if _field_of(name) not in ours}

    def _put(self, prefix: str, row: Row) -> None:
        for name, values in row.items():
            if values:
                self.data.setlist(prefix + name, values)
            else:
                self.data.pop(prefix + name, None)


def _field_of(name: str) -> str:
    """A date and its time are two numbered inputs, which make one value."""
    return re.sub(r"_\d\Z", "", name)


def _id_of(row: Row) -> str:
    return "".join(row.get("id", []))


def _posted_rows(posted: QueryDict, name: str) -> list[Row]:
    prefixes = dict.fromkeys(key.rpartition("-")[0] for key in posted if key.startswith(f"{name}-"))
    return [_posted_row(posted, f"{each}-") for each in prefixes if each.removeprefix(f"{name}-").isdecimal()]


def _posted_row(posted: QueryDict, prefix: str) -> Row:
    names = (key.removeprefix(prefix) for key in posted if key.startswith(prefix))
    return {name: posted.getlist(prefix + name) for name in names if "-" not in name}


def _row_of(form: forms.BaseForm) -> Row:
    editable = (each for each in form.visible_fields() if not each.field.disabled and each.name != "DELETE")
    return dict(pair for each in editable for pair in _inputs(each.name, widget_of(each.field), each.value()))


def widget_of(field: forms.Field) -> Any:
    """The admin wraps the widget of a relation in one that adds links."""
    return getattr(field.widget, "widget", field.widget)


def _inputs(name: str, widget: forms.Widget, value: Any) -> Iterator[tuple[str, list[str]]]:
    if isinstance(widget, forms.MultiWidget):
        for place, part in enumerate(widget.decompress(value) or []):
            yield from _inputs(f"{name}_{place}", widget.widgets[place], part)
    elif isinstance(widget, forms.CheckboxInput):
        yield name, ["on"] if value else []
    else:
        shown: Any = widget.format_value(value)
        yield name, _tidy(shown if isinstance(shown, list) else [shown or ""])


def _tidy(values: list[str]) -> list[str]:
    """A browser posts every line ending as CRLF, and several choices in the page's order."""
    return sorted(filter(None, (each.replace("\r\n", "\n").strip() for each in values)))
