"""What staff may ask of a capacity search in the browser."""

from django import forms

from dashboard.pages.run_form import backend_choices, host_choices, suite_field
from measurements.capacity import DEFAULT_MAX_FAILURES, DEFAULT_UP_TO
from workers.runs.capacity import capacity_request
from workers.runs.requests import CapacityRequest


class CapacityForm(forms.Form):
    backend = forms.ChoiceField(choices=backend_choices)
    suite = suite_field(help_text="Its rollouts settings say what a rollout does.")
    max_startup = forms.FloatField(
        label="Startup limit", required=False, help_text="On the 95th percentile, in seconds. Blank is none."
    )
    max_failures = forms.FloatField(
        label="Failure limit", initial=100 * DEFAULT_MAX_FAILURES, help_text="In percent of the rollouts."
    )
    max_tax = forms.FloatField(
        label="Tax limit", required=False, help_text="On the observed tax, in percent. Blank is none."
    )
    up_to = forms.IntegerField(
        label="Most rollouts to try",
        required=False,
        help_text=f"Blank is {DEFAULT_UP_TO}. A remote backend may be billed, so it requires a number.",
    )
    host = forms.ChoiceField(choices=host_choices, required=False)

    def run_request(self) -> CapacityRequest:
        asked = {name: value for name, value in self.cleaned_data.items() if name != "host"}
        return capacity_request(spelled=lambda name: f"“{self[name].label}”", **asked)
