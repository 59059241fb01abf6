"""The submission form. A driver's options become fields by their types."""

from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import ValidationError

from dashboard.presentation.drivers import installed_drivers
from measurements.credentials import secret_names
from measurements.errors import wording
from measurements.models import Submission
from workers.probes.suites import shipped_suites
from workers.submissions.proposals import Proposal

OPTION = "option_"

_FIELD_TYPES: dict[str, type[forms.Field]] = {
    "boolean": forms.BooleanField,
    "integer": forms.IntegerField,
    "number": forms.FloatField,
    "array": forms.JSONField,
    "object": forms.JSONField,
}


class SubmissionForm(forms.Form):
    name = forms.CharField(help_text="As the comparison will show it.")
    system = forms.CharField(required=False, help_text="The system behind it, such as AgentENV. Optional.")
    cpus = forms.FloatField(label="CPUs of a sandbox")
    memory_mb = forms.IntegerField(label="Memory of a sandbox (MiB)")
    hardware = forms.CharField(required=False, help_text="What the server runs on, and where. Optional.")
    suite = forms.ChoiceField(
        choices=lambda: [(name, name) for name in shipped_suites()],
        initial="quick",
        help_text="quick starts a few dozen sandboxes, one at a time. standard adds episodes and bursts.",
    )
    contact = forms.CharField(help_text="An e-mail address, say. Only staff see it.")

    proposal: Proposal

    def __init__(self, data: QueryDict | None, driver: str, submission: Submission | None = None) -> None:
        super().__init__(data)
        self.driver = driver
        has_secret = bool(submission and submission.has_secret and submission.driver == driver)
        self._add_options(has_secret)
        if has_secret:
            self.fields["forget_secrets"] = forms.BooleanField(label="Remove the stored key", required=False)
        if submission:
            self.initial = {name: getattr(submission, name) for name in self.base_fields}
            if submission.driver == driver:
                self.initial |= {OPTION + name: value for name, value in submission.options.items()}

    def _add_options(self, has_secret: bool) -> None:
        driver = installed_drivers()[self.driver]
        schema = driver.options_type.model_json_schema()
        for name, option in schema.get("properties", {}).items():
            required, help_text = (
                name in schema.get("required", []),
                option.get("description", "").replace("`", ""),
            )
            if name in secret_names(driver.options_type):
                kept = " Leave it blank to keep the stored one." if has_secret else ""
                field: forms.Field = forms.CharField(
                    required=required and not has_secret,
                    widget=forms.PasswordInput({"autocomplete": "new-password"}),
                    help_text=f"{help_text} Encrypted, and never shown again.{kept}",
                )
            else:
                field = _field_for(option.get("anyOf", [option])[0], required)
                field.initial, field.help_text = option.get("default"), help_text
            field.label = name
            self.fields[OPTION + name] = field

    def option_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in self.base_fields]

    def clean(self) -> None:
        if self.errors:
            return
        given = self.cleaned_data
        options = {
            name.removeprefix(OPTION): value
            for name, value in given.items()
            if name.startswith(OPTION) and value not in ("", None)
        }
        try:
            described = {name: given[name] for name in self.base_fields}
            self.proposal = Proposal(driver=self.driver, options=options, **described)
        except ValidationError as error:
            for fault in error.errors():
                name = str(fault["loc"][0])
                self.add_error(name if name in self.fields else None, wording(fault))


def _field_for(schema: dict[str, Any], required: bool) -> forms.Field:
    if choices := schema.get("enum"):
        return forms.ChoiceField(choices=[("", ""), *((each, each) for each in choices)], required=required)
    kind = _FIELD_TYPES.get(schema.get("type", ""), forms.CharField)
    return kind(required=required and kind is not forms.BooleanField)
