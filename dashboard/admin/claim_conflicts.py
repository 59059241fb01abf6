"""Refuses to save or delete a claim that changed after its page was opened, and says what changed."""

from collections.abc import Iterable
from typing import Any

from django.contrib.admin.helpers import AdminErrorList
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import HttpRequest, QueryDict
from django.template.response import TemplateResponse

from dashboard.admin.claim_forms import OUTDATED
from dashboard.admin.claim_versions import Merge, Version
from measurements.claims.history import changes_of
from measurements.claims.models import Claim


def check_version(request: HttpRequest, claim: Claim | None) -> dict[str, Any]:
    """The form's context. An outdated form's data is replaced by a merge, which the form refuses once."""
    present = Version.of(claim) if claim else Version()
    opened = Version.from_token(request.POST.get("opened", ""))
    if request.method != "POST" or opened == present:
        return {"opened": present.token}
    # With the claim gone, the whole form counts as typed.
    merge = Merge(request.POST, opened if claim else Version(), present)
    merge.data[OUTDATED] = "yes"
    request.POST = merge.data  # type: ignore[assignment]
    return {
        "opened": present.token,
        "is_outdated": True,
        "knows_its_version": bool(opened.claim),
        "changes": changes_of(claim)[: present.changes - opened.changes] if claim and opened.claim else [],
        "conflicts": merge.conflicts,
    }


def mark_conflicts(response: TemplateResponse) -> None:
    """Being out of date stops a save, but the page asks for a correction only where a field needs one."""
    context = response.context_data or {}
    if not context.get("is_outdated"):
        return
    main, formsets = (
        context["adminform"].form,
        [inline.formset for inline in context["inline_admin_formsets"]],
    )
    if main.has_error(NON_FIELD_ERRORS, OUTDATED):
        del main.errors[NON_FIELD_ERRORS]
    for form in (main, *(form for formset in formsets for form in formset)):
        for field in form:
            if field.html_name in context["conflicts"]:
                form.add_error(field.name, "Another edit changed this too. Saving again keeps your value.")
    context["errors"] = AdminErrorList(main, formsets)


def check_deletion(request: HttpRequest, claims: Iterable[Claim]) -> dict[str, Any]:
    """The context of the page that asks. A "yes" that was given before a claim changed is taken back."""
    histories = {claim: changes_of(claim) for claim in claims}
    changed = {}
    if is_confirmed := "post" in request.POST:
        for claim, changes in histories.items():
            counts = {str(count): count for count in range(len(changes) + 1)}
            seen = counts.get(request.POST.get(f"seen-{claim.pk}", ""), 0)
            if unseen := changes[: len(changes) - seen]:
                changed[claim] = unseen
    if changed or not is_confirmed:
        request.POST = QueryDict()
    return {"seen": {claim: len(changes) for claim, changes in histories.items()}, "changed": changed}
