"""Refuses to delete a claim that changed after its page was opened, and says what changed."""

from collections.abc import Iterable
from typing import Any

from django.http import HttpRequest, QueryDict

from measurements.claims.history import changes_of
from measurements.claims.models import Claim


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
