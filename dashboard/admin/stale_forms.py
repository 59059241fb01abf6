"""No admin form undoes a change that was made after it was opened, or drops what was typed in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import AdminErrorList
from django.contrib.admin.utils import unquote
from django.core.exceptions import NON_FIELD_ERRORS
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse

from dashboard.admin.versions import Merge, Version, differing_fields, widget_of
from dashboard.repeated_forms import FORM_ID

HELD = "_held"
"""In a form's data: show it again without saving. `edits.js` sends it to bring back what was typed."""

# The scheduler and signing in change these all the time, which is no reason to refuse a form.
SELF_MOVING = {"next_at", "last_login"}


class _HeldForm(forms.BaseForm):
    def full_clean(self) -> None:
        super().full_clean()
        if HELD in self.data:
            self.add_error(None, forms.ValidationError("Check this form, then save again.", code=HELD))


class VersionedAdmin(admin.ModelAdmin[Any]):
    def changes_of(self, obj: Any) -> Sequence[object]:
        """Its history, newest first, where it keeps one."""
        return []

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        return type(form.__name__, (_HeldForm, form), {})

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
            elif object_id and not obj and _is_from_a_page(request) and self.has_add_permission(request):
                context = self._check(request, None)
                object_id, form_url = None, reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_add")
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
        """The form's context. An outdated form's data is replaced by a merge, which is held back once."""
        formsets = [formset(instance=obj) for formset, _ in self.get_formsets_with_inlines(request, obj)]
        history = self.changes_of(obj) if obj else []
        if obj:
            form = self.get_form(request, obj, change=True)(instance=obj)
            present = Version.of(form, formsets, len(history))
        else:
            present = Version(parts={formset.prefix: {} for formset in formsets})
        if not _is_from_a_page(request):
            return {"opened": present.token}
        # With the object gone, the whole form counts as typed.
        opened = Version.from_token(request.POST.get("opened", "") if obj else "")
        changed = differing_fields(opened.main, present.main) - SELF_MOVING
        is_outdated = bool(not opened.main or changed or replace(opened, main=present.main) != present)
        merge = Merge(request.POST, opened, present, parent=str(self.opts.model_name))
        if is_outdated:
            merge.data[HELD] = "yes"
        if opened != present:
            request.POST = merge.data  # type: ignore[assignment]
        return {
            "opened": present.token,
            "is_held": HELD in request.POST,
            "is_outdated": is_outdated,
            "knows_its_version": bool(opened.main),
            "changed_fields": changed,
            "changes": history[: present.changes - opened.changes] if opened.main else [],
            "conflicts": merge.conflicts,
        }


def _is_from_a_page(request: HttpRequest) -> bool:
    return FORM_ID in request.POST


def _finish_page(context: dict[str, Any]) -> None:
    main, formsets = context["adminform"].form, [each.formset for each in context["inline_admin_formsets"]]
    fields = [field for form in (main, *(form for formset in formsets for form in formset)) for field in form]
    for field in fields:
        # Or Back would put old values into a new page, where they would pass for edits to the new version.
        widget_of(field.field).attrs.setdefault("autocomplete", "off")
    if not context.get("is_held"):
        return
    # Being held stops a save, but the page asks for a correction only where a field needs one.
    main.non_field_errors().data[:] = [each for each in main.non_field_errors().data if each.code != HELD]
    if not main.non_field_errors():
        main.errors.pop(NON_FIELD_ERRORS, None)
    for field in fields:
        if isinstance(field.field.widget, forms.PasswordInput) and field.data:
            field.form.add_error(field.name, "Enter this again. A secret is never sent back to the browser.")
        elif field.html_name in context["conflicts"]:
            field.form.add_error(field.name, "Another edit changed this too. Saving again keeps your value.")
    context["errors"] = AdminErrorList(main, formsets)
