from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from dashboard.presentation.backends.drivers import describe_driver, installed_drivers
from dashboard.templatetags.envtax import code_spans
from measurements.credentials import secret_names
from measurements.encryption import decrypt
from measurements.errors import InputError
from measurements.models import Backend, Participant
from measurements.option_secrets import still_wanted
from measurements.recorded.leaks import MOST_NAMED, leak_note
from measurements.samples import Family
from workers.drivers.registry import REPLACEABLE_BACKENDS, driver_class, parse_options, split_secrets
from workers.runs.backends import save_backend

SECRET_PREFIX = "secret_"


def _secret_names() -> list[str]:
    names = (name for driver in installed_drivers().values() for name in secret_names(driver.options_type))
    return list(dict.fromkeys(names))


class BackendForm(forms.ModelForm[Backend]):
    driver = forms.ChoiceField(choices=lambda: [(name, name) for name in installed_drivers()])
    options = forms.JSONField(
        initial={},
        required=False,
        widget=forms.Textarea({"rows": 5, "cols": 80}),
        help_text='A JSON object, such as {"runtime": "runsc"}. Each driver’s options are listed below.',
    )
    forget_secrets = forms.BooleanField(label="Remove the stored secrets", required=False)

    option_values: dict[str, Any]
    """With the secrets."""
    is_another_system = False
    has_new_secret = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Results and schedules know a backend by its name, and a reserved name has one meaning.
        is_reserved = self.instance.built_in and self.instance.name not in REPLACEABLE_BACKENDS
        fixed = ["name", "driver", "options"] if is_reserved else ["name"]
        for name in self.fields.keys() & fixed:
            self.fields[name].disabled = self.instance.pk is not None

    def clean_options(self) -> dict[str, Any]:
        options = self.cleaned_data["options"]
        if not isinstance(options, dict | None):
            raise forms.ValidationError('Enter a JSON object, such as {"runtime": "runsc"}.')
        return options or {}

    def clean(self) -> dict[str, Any]:
        super().clean()
        if {"driver", "options"} <= self.cleaned_data.keys():
            try:
                self._check_options(self.cleaned_data["driver"])
            except InputError as error:
                self.add_error("options", code_spans(str(error)))
            self._check_attestation(self.cleaned_data["driver"])
        return self.cleaned_data

    def _check_options(self, driver: str) -> None:
        before, given = self.instance, self.cleaned_data
        entered = {name: secret for name in _secret_names() if (secret := given.get(SECRET_PREFIX + name))}
        keeps_secrets = not entered and not given["forget_secrets"] and driver == before.driver
        kept = decrypt(before.encrypted_secrets) if keeps_secrets else {}
        kept = still_wanted(kept, before.options, given["options"])
        self.option_values = {**given["options"], **kept, **entered}
        shown, secrets = split_secrets(parse_options(driver, self.option_values))
        self.has_new_secret = given["forget_secrets"] or secrets != kept
        self.is_another_system = before.pk is not None and (driver, shown) != (before.driver, before.options)
        if kept and self.is_another_system:
            # Otherwise a changed address would be sent a key that nobody is meant to be able to read.
            raise InputError("the options changed, so enter the secret again, or remove it")

    def _check_attestation(self, driver: str) -> None:
        if not self.cleaned_data.get("attested"):
            return
        if driver_class(driver).family is Family.REFERENCE:
            self.add_error(
                "attested",
                "A reference backend is part of envtax, so it cannot be attested as a real system.",
            )
        elif not self.cleaned_data.get("system"):
            self.add_error("system", "Name the system that you attest this backend to be.")


@admin.register(Backend)
class BackendAdmin(admin.ModelAdmin[Backend]):
    form = BackendForm
    list_display = ["name", "driver", "shown_problem", "system", "attested", "trusted", "checked_at"]
    list_filter = ["driver", "attested", "trusted"]
    search_fields = ["name", "system"]
    readonly_fields = ["options_by_driver", "has_secret", "checked_at", "shown_problem", "shown_remedy"]

    def get_fieldsets(self, request: HttpRequest, obj: Backend | None = None) -> Any:
        secrets = [*(SECRET_PREFIX + name for name in _secret_names()), "forget_secrets"]
        may_edit = obj is None or self.has_change_permission(request, obj)
        return [
            (None, {"fields": ["name", "driver", *(["options"] if may_edit else [])]}),
            ("Each driver’s options", {"fields": ["options_by_driver"], "classes": ["collapse"]}),
            ("Secrets", {"fields": ["has_secret", *(secrets if may_edit else [])]}),
            (
                "What it is",
                {"fields": ["system", "attested", "hardware", "isolation", "sandbox_price", "trusted"]},
            ),
            ("Last check", {"fields": ["checked_at", "shown_problem", "shown_remedy"]}),
        ]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        secrets = {
            SECRET_PREFIX + name: forms.CharField(
                label=name,
                required=False,
                widget=forms.PasswordInput({"autocomplete": "new-password"}),
                help_text="It is stored encrypted and never shown again. "
                "Leave it blank to keep the stored one.",
            )
            for name in _secret_names()
        }
        return super().get_form(request, obj, change, form=type("Form", (BackendForm,), secrets), **kwargs)

    def save_model(self, request: HttpRequest, obj: Backend, form: BackendForm, change: bool) -> None:
        if form.is_another_system or form.has_new_secret:
            obj.checked_at, obj.problem, obj.remedy, obj.conformance_problem = None, "", "", ""
        if form.is_another_system:
            obj.findings, obj.built_in = [], False
        was_attested = obj.attested and "attested" not in form.changed_data
        if was_attested and (form.is_another_system or "system" in form.changed_data):
            obj.attested = False
            self.message_user(request, "The backend changed, so it is no longer attested.", messages.WARNING)
        save_backend(obj, form.option_values)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django asks before and during each deletion, of one backend or of many."""
        leaky = Participant.objects.filter(backend__in=objs, recorded_facts__leaked_sandboxes__gt=0)
        for each in leaky.filter(run__needs_sweep=True).select_related("run")[:MOST_NAMED]:
            said = f"In run {each.run} of {each.name}, {leak_note(each.facts)}."
            messages.warning(request, f"{said} Once the backend is deleted, you must remove them yourself.")
        return super().get_deleted_objects(objs, request)

    def has_delete_permission(self, request: HttpRequest, obj: Backend | None = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.built_in)

    def view_on_site(self, obj: Backend) -> str:
        return reverse("backend", args=[obj.name])

    @admin.display(description="A secret is stored", boolean=True)
    def has_secret(self, backend: Backend) -> bool:
        return bool(backend.encrypted_secrets)

    @admin.display(description="Problem", ordering="problem")
    def shown_problem(self, backend: Backend) -> str:
        return code_spans(backend.problem)

    @admin.display(description="How to fix it")
    def shown_remedy(self, backend: Backend) -> str:
        return code_spans(backend.remedy)

    @admin.display(description="Drivers")
    def options_by_driver(self, backend: Backend) -> str:
        parts = []
        for driver, its_class in installed_drivers().items():
            schemas = its_class.options_type.model_json_schema().get("properties", {}).items()
            options = [(name, code_spans(each.get("description", ""))) for name, each in schemas]
            lines = format_html_join("", "<br><code>{}</code> {}", options)
            parts.append([format_html("<strong>{}</strong> {}{}", driver, describe_driver(driver), lines)])
        return format_html_join("", "<p>{}</p>", parts)
