"""The visitor's side of the tax: their training loop, and what their GPUs cost."""

from collections.abc import Sequence

from django import forms
from django.http import QueryDict

from measurements.models.profile import NamedProfile
from measurements.tax import DEFAULT_PROFILE, Profile

PROFILE_FIELDS = tuple(Profile.model_fields)
# Round numbers to start from, which the page calls assumptions.
FLEET_DEFAULTS = {"gpus": 64, "price": 2.0, "per_minute": 1000}
# Far past any real fleet, and small enough that every product can be printed.
MOST_GPUS = 10_000_000
MOST_PRICE = 1_000_000
MOST_PER_MINUTE = 100_000_000


class WorkloadForm(forms.ModelForm[NamedProfile]):
    """A value that the URL leaves out comes from its named profile, or else from the default one."""

    profile = forms.ChoiceField(
        required=False, error_messages={"invalid_choice": "No profile has that name."}
    )
    gpus = forms.IntegerField(label="GPUs", min_value=1, max_value=MOST_GPUS, help_text="In the loop.")
    price = forms.FloatField(min_value=0, max_value=MOST_PRICE, help_text="Of a GPU hour, in any currency.")
    per_minute = forms.FloatField(
        label="Rollouts a minute", min_value=0, max_value=MOST_PER_MINUTE, help_text="If asynchronous."
    )
    current = forms.ChoiceField(
        label="Backend in use",
        required=False,
        help_text="Savings count from it.",
        error_messages={"invalid_choice": "Choose one of the backends shown."},
    )

    class Meta:
        model = NamedProfile
        fields = PROFILE_FIELDS

    def __init__(self, query: QueryDict, backends: Sequence[str], all_cold: bool = False) -> None:
        self.named_profiles = {each.slug: each for each in NamedProfile.objects.all()}
        self.named = self.named_profiles.get(query.get("profile", ""))
        self.start = self.named.profile if self.named else DEFAULT_PROFILE
        self.start = self.start.changed(cold_share=1 if all_cold else None)
        values = {name: f"{value:.15g}" for name, value in (self.start.model_dump() | FLEET_DEFAULTS).items()}
        super().__init__(values | {name: value for name, value in query.items() if value})
        for name in (*PROFILE_FIELDS, *FLEET_DEFAULTS):
            whole = not isinstance(self.fields[name], forms.FloatField)
            self.fields[name].error_messages |= {
                "invalid": "Give a whole number." if whole else "Give a number.",
                "min_value": "Give at least %(limit_value)s.",
                "max_value": "Give at most %(limit_value)s.",
            }
        # The column's own floor of 0 would be named for a negative count, though 0 is refused too.
        for name in ("turns", "rollouts"):
            self.fields[name].validators.clear()
        self._offer("profile", [(slug, slug) for slug in self.named_profiles])
        self._offer("current", [("", "The costliest"), *((name, name) for name in backends)])

    def chosen_profile(self) -> Profile:
        return self.start.changed(**{name: self.cleaned_data[name] for name in PROFILE_FIELDS})

    def _offer(self, name: str, choices: list[tuple[str, str]]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = choices

    @property
    def profile_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in PROFILE_FIELDS]

    @property
    def fleet_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("current", *FLEET_DEFAULTS)]
