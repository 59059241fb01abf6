"""The submission form. A driver's options become fields by their types."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.text import capfirst
from pydantic import ValidationError

from dashboard.presentation.backends.drivers import installed_drivers
from dashboard.presentation.backends.option_labels import option_labels, options_named_in, with_labels
from measurements.credentials import secret_names
from measurements.errors import InputError, wording
from measurements.models import Submission
from workers.submissions.proposals import SUITES, OptionsError, Proposal, checked_options, require_free_name

OPTION = "option_"

_FIELD_TYPES: dict[str, type[forms.Field]] = {
    "boolean": forms.BooleanField,
    "integer": forms.IntegerField,
    "number": forms.FloatField,
    "array": forms.JSONField,
    "object": forms.JSONField,
}


class SubmissionForm(forms.Form):
    name = forms.CharField(help_text="The name to show in the comparison.")
    system = forms.CharField(required=False, help_text="The system behind it, such as AgentENV. Optional.")
    cpus = forms.FloatField(label="CPUs per sandbox")
    memory_mb = forms.IntegerField(label="Memory per sandbox (MiB)")
    hardware = forms.CharField(required=False, help_text="What the server runs on, and where. Optional.")
    suite = forms.ChoiceField(
        choices=[(name, f"{name}: {cost}") for name, cost in SUITES.items()],
        initial="quick",
        widget=forms.RadioSelect,
        help_text="The sandboxes run on your account, and you may be billed for them. "
        "Cold starts on a remote server are left out, and so are episodes if you give one template.",
    )
    contact = forms.CharField(help_text="For example, an email address. Only staff see it.")

    proposal: Proposal

    def __init__(self, data: QueryDict | None, driver: str, submission: Submission | None = None) -> None:
        super().__init__(data)
        self.driver = driver
        self._submission = submission or Submission()
        self._labels = option_labels(driver)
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
                with_labels(option.get("description", ""), self._labels),
            )
            if name in secret_names(driver.options_type):
                kept = " Leave it blank to keep the stored one." if has_secret else ""
                # A bound form is shown only after a refusal, and the page scrolls past the notice at its top.
                again = (
                    "Type it again, because the form had an error. " if self.data.get(OPTION + name) else ""
                )
                field: forms.Field = forms.CharField(
                    required=required and not has_secret,
                    widget=forms.PasswordInput({"autocomplete": "new-password"}),
                    help_text=f"{again}{help_text} It is stored encrypted and never shown again.{kept}",
                )
            else:
                field = _field_for(option.get("anyOf", [option])[0], required)
                field.initial, field.help_text = option.get("default"), help_text
            field.label = self._labels.get(name, name)
            self.fields[OPTION + name] = field

    def option_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in self.base_fields]

    @property
    def forgets_secrets(self) -> bool:
        return bool(self.cleaned_data.get("forget_secrets"))

    def clean(self) -> None:
        """Finds all the errors at once, since the key must be typed again after each refusal."""
        given = dict(self.cleaned_data)
        options = {
            name.removeprefix(OPTION): value
            for name, value in given.items()
            if name.startswith(OPTION) and value not in ("", None)
        }
        self._check_options(options)
        try:
            described = {name: given[name] for name in self.base_fields if name in given}
            self.proposal = Proposal(driver=self.driver, options=options, **described)
        except ValidationError as error:
            for fault in error.errors():
                self._refuse(str(fault["loc"][0]), wording(fault))
        if not self.has_error("name"):
            try:
                require_free_name(given["name"], self._submission)
            except InputError as error:
                self._refuse("name", str(error))
        # The browser scrolls to the first of these.
        for name in self.errors.keys() & self.fields.keys():
            self.fields[name].widget.attrs["autofocus"] = True

    def _check_options(self, options: dict[str, Any]) -> None:
        try:
            checked_options(self.driver, options, self._submission, self.forgets_secrets)
        except OptionsError as error:
            for option, message in error.faults:
                # A rule about several options goes beside the first that it names.
                place = option or next(iter(options_named_in(message, self._labels)), "")
                self._refuse(OPTION + place, with_labels(message, self._labels))

    def _refuse(self, name: str, message: str) -> None:
        """Beside its field, whose label says what is meant. One error is enough for a field."""
        if not self.has_error(name):
            self.add_error(name if name in self.fields else None, capfirst(message.removesuffix(".") + "."))


def _field_for(schema: dict[str, Any], required: bool) -> forms.Field:
    if choices := schema.get("enum"):
        return forms.ChoiceField(choices=[("", ""), *((each, each) for each in choices)], required=required)
    kind = _FIELD_TYPES.get(schema.get("type", ""), forms.CharField)
    return kind(required=required and kind is not forms.BooleanField)
