"""No admin form undoes a change that was made after it was opened, or drops what was typed in it.

A form carries the values that it was opened with. If the stored ones differ when it is sent, it is opened
afresh, below a list of what was typed.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import AdminErrorList
from django.contrib.admin.utils import unquote
from django.core import signing
from django.core.exceptions import NON_FIELD_ERRORS
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.response import TemplateResponse
from django.urls import reverse

from dashboard.repeated_forms import FORM_ID

HELD = "_held"
"""In a form's data: show it again without saving. `edits.js` sends it to bring back what was typed."""

# The scheduler and signing in change these all the time, which is no reason to refuse a form.
SELF_MOVING = {"next_at", "last_login"}

_SIGNER_SALT = "envtax.opened-values"


class _VersionedForm(forms.BaseModelForm[Any]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in SELF_MOVING & self.fields.keys():
            self.fields[name].show_hidden_initial = True  # so `changed_data` has it only if it was typed

    def clean(self) -> dict[str, Any] | None:
        for name in SELF_MOVING.intersection(self.fields).difference(self.changed_data):
            self.cleaned_data[name] = getattr(self.instance, name)
        if HELD in self.data:
            raise forms.ValidationError("Check this form, then save again.", code=HELD)
        return super().clean()


class VersionedAdmin(admin.ModelAdmin[Any]):
    def changes_of(self, obj: Any) -> Sequence[object]:
        """Its history, newest first, where it keeps one."""
        return []

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        return type(form.__name__, (_VersionedForm, form), {})

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> HttpResponse:
        with self.locked(request, object_id) as obj:
            context = {}
            if obj and self.has_change_permission(request, obj):
                context = self._check(request, obj)
            elif object_id and not obj and FORM_ID in request.POST and self.has_add_permission(request):
                context = {
                    "is_outdated": True,
                    "typed": _typed(self._fields(request, None, request.POST), {}),
                }
                object_id, form_url = None, reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_add")
            if context.get("is_outdated"):
                request = copy(request)
                request.method, request.POST = "GET", QueryDict()
            response = super().changeform_view(request, object_id, form_url, context | (extra_context or {}))
        if context and isinstance(response, TemplateResponse) and response.context_data:
            _finish_page(response.context_data)
        return response

    @contextmanager
    def locked(self, request: HttpRequest, object_id: str | None) -> Iterator[Any]:
        """So that of two people who save at once, the second sees the first one's change."""
        obj = self.get_object(request, unquote(object_id)) if object_id else None
        if request.method != "POST":
            yield obj
            return
        with transaction.atomic():
            yield obj and self.model._default_manager.select_for_update().filter(pk=obj.pk).first()

    def _check(self, request: HttpRequest, obj: Any) -> dict[str, Any]:
        """The form's context."""
        fields = [each for each in self._fields(request, obj) if each.name not in SELF_MOVING]
        present, history = {_key(each): _text(each.value()) for each in fields}, self.changes_of(obj)
        context: dict[str, Any] = {
            "opened": signing.dumps([present, len(history)], salt=_SIGNER_SALT, compress=True)
        }
        if FORM_ID not in request.POST:
            return context
        try:
            opened, seen = signing.loads(request.POST.get("opened", ""), salt=_SIGNER_SALT)
        except signing.BadSignature:  # as from before an upgrade
            opened, seen = {}, len(history)
        if (opened, seen) == (present, len(history)):
            return context | {"is_held": HELD in request.POST}
        return context | {
            "is_outdated": True,
            "changed_fields": {key for key, value in opened.items() if present.get(key) != value},
            "changes": history[: len(history) - seen],
            "typed": _typed(self._fields(request, obj, request.POST), opened),
        }

    def _fields(self, request: HttpRequest, obj: Any, data: Any = None) -> list[forms.BoundField]:
        """Those that can be typed in, with those of the inline rows."""
        main = self.get_form(request, obj, change=bool(obj))(data, instance=obj)
        formsets = [
            formset(data, instance=obj) for formset, _ in self.get_formsets_with_inlines(request, obj)
        ]
        every = (main, *(row for formset in formsets for row in formset))
        return [each for form in every for each in form.visible_fields() if not each.field.disabled]


def _key(field: forms.BoundField) -> str:
    """An inline row goes by its ID, since its place shifts when another is removed."""
    row = field.form
    return f"{row.prefix.rpartition('-')[0]} {row['id'].value()} {field.name}" if row.prefix else field.name


def _text(value: object) -> str:
    """A browser posts every line ending as CRLF, and several choices in the page's order."""
    if isinstance(value, list):
        return ", ".join(sorted(map(_text, value)))
    return "" if value is None else str(value).replace("\r\n", "\n").strip()


def _typed(fields: Iterable[forms.BoundField], opened: dict[str, str]) -> list[tuple[str, str]]:
    """Each label and value that is neither what is stored nor what the form was opened with."""
    return [
        (_label(each), _shown(each))
        for each in fields
        if each.name in each.form.changed_data and _text(each.value()) != opened.get(_key(each))
    ]


def _label(field: Any) -> str:
    if not field.form.prefix:
        return str(field.label)
    row, place = field.form.instance, int(field.form.prefix.rpartition("-")[2]) + 1
    return f"{row._meta.verbose_name} {f'“{row}”' if row.pk else place}: {field.label}"


def _shown(field: forms.BoundField) -> str:
    value = field.value()
    if isinstance(field.field.widget, forms.PasswordInput):
        return "Enter this again. A secret is never sent back to the browser."
    if isinstance(field.field, forms.ModelChoiceField):
        names = {str(pk): name for pk, name in field.field.iterator(field.field)}
        value = [names.get(each, each) for each in (value if isinstance(value, list) else [value])]
    return ("ticked" if value else "not ticked") if isinstance(value, bool) else _text(value)


def _finish_page(context: dict[str, Any]) -> None:
    main, formsets = context["adminform"].form, [each.formset for each in context["inline_admin_formsets"]]
    for form in (main, *(form for formset in formsets for form in formset)):
        for field in form.fields.values():
            # Or Back would put old values into a new page, where they would pass for new edits.
            widget = getattr(field.widget, "widget", field.widget)  # the admin wraps that of a relation
            widget.attrs.setdefault("autocomplete", "off")
    if context.get("is_held"):
        # Being held stops a save, but the page asks for a correction only where a field needs one.
        main.errors.pop(NON_FIELD_ERRORS, None)
        context["errors"] = AdminErrorList(main, formsets)
