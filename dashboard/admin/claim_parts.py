"""The sources, tests and pinned runs on a claim's form."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.db.models import Q
from django.http import HttpRequest

from dashboard.admin.claim_forms import ClaimTestForm
from measurements.claims.models import Claim, ClaimTest, Pin, Source
from measurements.claims.sentences import sentence_of
from measurements.models import Run

RUNS_OFFERED = 500  # a longer list is slow to render and of no use to scroll through


class _Parts(forms.BaseInlineFormSet[Any, Claim, Any]):
    def to_publish(self) -> list[dict[str, Any]] | None:
        """The rows that stay, or None if the claim is not being published or a row is already wrong."""
        if self.instance.status != Claim.Status.PUBLISHED or any(self.errors):
            return None
        return [
            form.cleaned_data for form in self.forms if form.cleaned_data and form not in self.deleted_forms
        ]


class _Sources(_Parts):
    def clean(self) -> None:
        super().clean()
        sources = self.to_publish()
        if sources is not None and not any(source["role"] == Source.Role.CLAIM for source in sources):
            raise forms.ValidationError("A published claim needs a source whose role is “makes the claim”.")


class _Tests(_Parts):
    def clean(self) -> None:
        super().clean()
        is_measured = any(test["kind"] != ClaimTest.Kind.SUM for test in self.to_publish() or [])
        if is_measured and not self.instance.difference:
            raise forms.ValidationError("A published claim with a test needs “How ours differs” filled in.")


class SourceInline(admin.StackedInline[Source, Claim]):
    model = Source
    formset = _Sources
    extra = 0
    formfield_overrides = {
        models.TextField: {"widget": forms.Textarea({"rows": 2, "class": "vLargeTextField"})}
    }
    fieldsets = [
        (None, {"fields": [("role", "kind"), "title", "read", "url", "section", "says"]}),
        (
            "For a file or a command",
            {"fields": [("commit", "line"), "path", "command", "output"], "classes": ["collapse"]},
        ),
    ]


class ClaimTestInline(admin.StackedInline[ClaimTest, Claim]):
    model = ClaimTest
    form = ClaimTestForm
    formset = _Tests
    extra = 0
    readonly_fields = ["in_words"]
    fieldsets = [
        (
            None,
            {
                "fields": [
                    "kind",
                    ("measure", "statistic"),
                    "side",
                    "value",
                    "other_end",
                    "wording",
                    "figure_only",
                ]
            },
        ),
        ("Measured on", {"fields": ["backend", ("scenario", "cache"), ("concurrency", "variant")]}),
        ("Baseline", {"fields": ["baseline", ("baseline_cache", "baseline_variant")]}),
        (
            "For shares, sums and server times",
            {"fields": ["inside_server", "profile", "parts"], "classes": ["collapse"]},
        ),
        (None, {"fields": ["in_words"]}),
    ]

    def in_words(self, test: ClaimTest) -> str:
        if not test.is_well_formed:
            return "Complete the test to see it as a sentence."
        return sentence_of(test, test.claim.system)


class _RunField(forms.ModelChoiceField[Run]):
    def label_from_instance(self, obj: Run) -> str:
        names = ", ".join(participant.name for participant in obj.participants.all())
        return (
            f"{obj.short_id}, {obj.created_at:%Y-%m-%d %H:%M}, {obj.origin} {obj.conditions.suite}: {names}"
        )


class PinInline(admin.TabularInline[Pin, Claim]):
    model = Pin
    extra = 0
    verbose_name_plural = "pinned runs (without any, the claim uses the newest run that fits)"

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name != "run":
            return super().formfield_for_dbfield(db_field, request, **options)
        newest = Run.objects.filter(status=Run.Status.FINISHED, pruned_at=None).values("pk")[:RUNS_OFFERED]
        offered = Run.objects.filter(Q(pk__in=newest) | Q(pk__in=Pin.objects.values("run")))
        return _RunField(offered.prefetch_related("participants"))
