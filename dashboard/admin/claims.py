"""Curating claims: writing, previewing, publishing and retracting them."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import models, transaction
from django.forms import Textarea
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from dashboard.admin.claim_parts import ClaimTestInline, PinInline, SourceInline
from dashboard.pages.claims import render_claim
from measurements.claims.history import changes_of
from measurements.claims.ledger import with_parts
from measurements.claims.models import Claim

PREVIEW = "_preview"


@admin.register(Claim)
class ClaimAdmin(admin.ModelAdmin[Claim]):
    list_display = ["statement", "system", "status", "verdict"]
    list_filter = ["status", "system"]
    list_select_related = ["assessment"]
    search_fields = ["statement", "slug", "system"]
    prepopulated_fields = {"slug": ["system", "statement"]}
    radio_fields = {"status": admin.HORIZONTAL}
    readonly_fields = ["verdict", "because"]
    inlines = [SourceInline, ClaimTestInline, PinInline]
    formfield_overrides = {models.TextField: {"widget": Textarea({"rows": 3, "class": "vLargeTextField"})}}
    fieldsets = [
        (None, {"fields": ["system", "publisher", "statement", "slug", "conditions", "difference"]}),
        ("Standing", {"fields": ["status", "retraction", "verdict", "because"]}),
    ]

    def verdict(self, claim: Claim) -> str:
        return claim.assessment.verdict if hasattr(claim, "assessment") else "-"

    def because(self, claim: Claim) -> str:
        return claim.assessment.judgement.reason if hasattr(claim, "assessment") else "-"

    def get_view_on_site_url(self, obj: Claim | None = None) -> str | None:
        return reverse("claim", args=[obj.slug]) if obj and obj.status != Claim.Status.DRAFT else None

    def changeform_view(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        """A preview is a real save that is rolled back, so it cannot differ from what saving would show."""
        if PREVIEW not in request.POST:
            return super().changeform_view(request, *args, **options)
        with transaction.atomic():
            response = super().changeform_view(request, *args, **options)
            transaction.set_rollback(True)
        return response

    def response_add(
        self, request: HttpRequest, obj: Claim, post_url_continue: str | None = None
    ) -> HttpResponse:
        return _preview(request, obj) or super().response_add(request, obj, post_url_continue)

    def response_change(self, request: HttpRequest, obj: Claim) -> HttpResponse:
        return _preview(request, obj) or super().response_change(request, obj)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        """Django's own page names the changed fields, but not what they were."""
        claim = self.get_object(request, object_id)
        if not self.has_view_or_change_permission(request, claim):
            raise PermissionDenied
        if claim is None:
            raise Http404
        context = {"title": f"History of {claim.slug}", "object": claim, "opts": self.opts}
        context |= {"module_name": "Claims", "changes": changes_of(claim)}
        return render(
            request, "admin/claims/claim/history.html", self.admin_site.each_context(request) | context
        )


def _preview(request: HttpRequest, claim: Claim) -> HttpResponse | None:
    if PREVIEW not in request.POST:
        return None
    return render_claim(request, with_parts(Claim.objects.all()).get(pk=claim.pk), is_preview=True)
