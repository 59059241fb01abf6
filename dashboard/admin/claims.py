"""Curating claims: writing, previewing, publishing and retracting them."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import models, transaction
from django.forms import Textarea
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import render
from django.urls import URLPattern, path, reverse

from dashboard.admin.claim_forms import ClaimForm, ClaimTestForm
from dashboard.admin.claim_parts import ClaimTestInline, PinInline, SourceInline
from dashboard.admin.stale_forms import VersionedAdmin
from dashboard.pages.claims import render_claim
from measurements.claims.history import Change, changes_of
from measurements.claims.ledger import with_parts
from measurements.claims.models import Claim
from measurements.claims.verdicts import LABELS

PREVIEW = "_preview"


@admin.register(Claim)
class ClaimAdmin(VersionedAdmin):
    form = ClaimForm
    list_display = ["statement", "system", "status", "verdict"]
    list_filter = ["status", "system"]
    list_select_related = ["assessment"]
    search_fields = ["statement", "slug", "system"]
    actions = None  # deleting several at once would skip the check in `delete_view`
    delete_confirmation_template = "admin/claims/claim/delete.html"
    prepopulated_fields = {"slug": ["system", "statement"]}
    radio_fields = {"status": admin.HORIZONTAL}
    readonly_fields = ["verdict", "because"]
    inlines = [SourceInline, ClaimTestInline, PinInline]
    formfield_overrides = {models.TextField: {"widget": Textarea({"rows": 3, "class": "vLargeTextField"})}}
    fieldsets = [
        (None, {"fields": ["system", "publisher", "statement", "slug", "conditions", "difference"]}),
        ("Status and verdict", {"fields": ["status", "retraction", "verdict", "because"]}),
    ]

    class Media:
        css = {"all": ["envtax/curating.css"]}
        js = ["envtax/curating.js"]

    def verdict(self, claim: Claim) -> str:
        return LABELS[claim.assessment.verdict] if hasattr(claim, "assessment") else "-"

    def because(self, claim: Claim) -> str:
        return claim.assessment.judgement.reason if hasattr(claim, "assessment") else "-"

    def changes_of(self, obj: Claim) -> list[Change]:
        return changes_of(obj)

    def get_view_on_site_url(self, obj: Claim | None = None) -> str | None:
        return reverse("claim", args=[obj.slug]) if obj and obj.status != Claim.Status.DRAFT else None

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.sentence_view)
        return [path("sentence/", view, name="claims_claim_sentence"), *super().get_urls()]

    def sentence_view(self, request: HttpRequest) -> HttpResponse:
        """A test in words, while the curator fills it in."""
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        form = ClaimTestForm(request.GET, prefix=request.GET.get("prefix"))
        return JsonResponse({"sentence": form.in_words(request.GET.get("system") or "the system")})

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """A preview is a real save that is rolled back, so it cannot differ from what saving would show."""
        if PREVIEW not in request.POST:
            return super().changeform_view(request, *args, **kwargs)
        with transaction.atomic():
            response = super().changeform_view(request, *args, **kwargs)
            transaction.set_rollback(True)
        return response

    def response_add(
        self, request: HttpRequest, obj: Claim, post_url_continue: str | None = None
    ) -> HttpResponse:
        return _preview(request, obj) or super().response_add(request, obj, post_url_continue)

    def response_change(self, request: HttpRequest, obj: Claim) -> HttpResponse:
        return _preview(request, obj) or super().response_change(request, obj)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        """A "yes" that was given before the claim changed is taken back."""
        with self.locked(request, object_id) as claim:
            changes, unseen = changes_of(claim) if claim else [], []
            if request.POST:
                counts = {str(count): count for count in range(len(changes) + 1)}
                unseen = changes[: len(changes) - counts.get(request.POST.get("seen", ""), 0)]
            if unseen:
                request.POST = QueryDict()
            return super().delete_view(request, object_id, {"seen": len(changes), "changes": unseen})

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
