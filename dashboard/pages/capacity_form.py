"""What staff may ask of a capacity search in the browser."""

from django import forms

from dashboard.pages.run_form import backend_choices, host_choices, suite_field
from measurements.recorded.capacity import DEFAULT_MAX_FAILURES, DEFAULT_UP_TO
from workers.runs.capacity import capacity_request
from workers.runs.requests import CapacityRequest


class CapacityForm(forms.Form):
    backend = forms.ChoiceField(choices=backend_choices)
    suite = suite_field(help_text="The suite’s rollouts scenario defines what each rollout does.")
    max_startup = forms.FloatField(
        label="Startup limit",
        required=False,
        help_text="The longest p95 startup time to allow, in seconds. Leave it blank for no limit.",
    )
    max_failures = forms.FloatField(
        label="Failure limit",
        initial=100 * DEFAULT_MAX_FAILURES,
        help_text="The percentage of rollouts that may fail.",
    )
    max_tax = forms.FloatField(
        label="Tax limit",
        required=False,
        help_text="The highest observed tax to allow, in percent. Leave it blank for no limit.",
    )
    up_to = forms.IntegerField(
        label="Most rollouts to try",
        required=False,
        help_text=f"The default is {DEFAULT_UP_TO}. For a remote backend you must enter a number, "
        "because you may be billed for its sandboxes.",
    )
    host = forms.ChoiceField(choices=host_choices, required=False)

    def run_request(self) -> CapacityRequest:
        asked = {name: value for name, value in self.cleaned_data.items() if name != "host"}
        return capacity_request(spelled=lambda name: f"“{self[name].label}”", **asked)
