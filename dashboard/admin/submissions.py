from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.http import HttpRequest
from django.utils.html import format_html_join

from measurements.errors import InputError
from measurements.models import Submission
from workers.submissions.decisions import approve, decline


class DecisionForm(forms.ModelForm[Submission]):
    decision = forms.ChoiceField(
        choices=[("approve", "Approve"), ("decline", "Decline")],
        widget=forms.RadioSelect,
        help_text="Approving lets a worker contact the server. To restart a submission that has no "
        "results, approve it again. Declining deletes its key, and its backend if it has one.",
    )

    reason = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="The submitter sees this instead of any earlier note. It is required if you decline.",
    )

    class Meta:
        widgets = {"revision": forms.HiddenInput}

    def clean(self) -> None:
        if self.errors:
            return
        given = self.cleaned_data
        if given["decision"] == "decline" and not given["reason"]:
            raise forms.ValidationError({"reason": "Tell the submitter why."})
        # The admin's view is one transaction, so the row stays locked from this trial to the saving.
        Submission.objects.select_for_update().get(pk=self.instance.pk)
        try:
            with transaction.atomic():
                self.decide()
                transaction.set_rollback(True)
        except InputError as error:
            raise forms.ValidationError(f"Nothing was decided: {error}.") from None

    def decide(self) -> None:
        given = self.cleaned_data
        as_seen = Submission(pk=self.instance.pk, revision=given["revision"])
        (approve if given["decision"] == "approve" else decline)(as_seen, given["reason"])


@admin.register(Submission)
class SubmissionAdmin(admin.ModelAdmin[Submission]):
    """Staff decide, and cannot edit. Approval adds a backend, so it takes that permission."""

    form = DecisionForm
    exclude = ["reason"]  # the form's own field starts blank, since each decision has its own reason
    list_display = ["name", "status", "system", "driver", "contact", "created_at"]
    list_filter = ["status"]
    readonly_fields = [
        *("name", "status", "system", "driver", "given_options", "has_secret", "declared_hardware"),
        *("suite", "contact", "created_at", "backend", "problem", "run", "earlier_note"),
    ]
    fieldsets = [
        (None, {"fields": [*readonly_fields]}),
        ("Decision", {"fields": ["decision", "reason", "revision"]}),
    ]

    def has_view_permission(self, request: HttpRequest, obj: Submission | None = None) -> bool:
        return request.user.has_perm("measurements.add_backend")

    has_change_permission = has_view_permission

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Submission | None = None) -> bool:
        # While it has a backend, its link is the submitter's only way to take the key back.
        return self.has_view_permission(request) and not (obj and obj.backend)

    def save_model(self, request: HttpRequest, obj: Submission, form: DecisionForm, change: bool) -> None:
        form.decide()

    def construct_change_message(self, request: HttpRequest, form: Any, *args: Any, **kwargs: Any) -> Any:
        return f"Decision: {form.cleaned_data['decision']}."

    def earlier_note(self, submission: Submission) -> str:
        return submission.reason or self.get_empty_value_display()

    @admin.display(description="Options")
    def given_options(self, submission: Submission) -> str:
        return format_html_join("", "<div><code>{}</code> {}</div>", submission.options.items())

    @admin.display(description="A key is stored", boolean=True)
    def has_secret(self, submission: Submission) -> bool:
        return submission.has_secret
