"""The visitor's side of the tax: their training loop, and what their GPUs cost."""

from collections.abc import Sequence

from django import forms
from django.http import QueryDict
from django.utils.text import capfirst

from measurements.errors import InputError
from measurements.jobs.models import JobQuerySet
from measurements.models.profile import NamedProfile
from measurements.selection.basis import Workload
from measurements.tax import Profile
from measurements.tax.savings import MAX_GPUS, MAX_PER_MINUTE, MAX_PRICE

PROFILE_FIELDS = tuple(Profile.model_fields)
# Round numbers to start from, which the page calls assumptions.
FLEET_DEFAULTS = {"gpus": 64, "price": 2.0, "per_minute": 1000}
# Most users know these. The others wait behind "More inputs".
ASKED_FIRST = ("turns", "model_seconds", "rollouts", "gpus", "price")
ASKED_LATER = ("current", "commands_per_turn", "spread", "cold_share", "train_seconds", "per_minute")


class WorkloadForm(forms.ModelForm[NamedProfile]):
    """A value that the URL leaves out comes from its job or named profile, or else from the default one."""

    profile = forms.ChoiceField(
        required=False, error_messages={"invalid_choice": "No profile has that name."}
    )
    job = forms.CharField(required=False)
    gpus = forms.IntegerField(
        label="GPUs", min_value=1, max_value=MAX_GPUS, help_text="The GPUs that wait for a step’s rollouts."
    )
    price = forms.FloatField(
        label="GPU price per hour", min_value=0, max_value=MAX_PRICE, help_text="In any currency."
    )
    per_minute = forms.FloatField(
        label="Rollouts per minute",
        min_value=0,
        max_value=MAX_PER_MINUTE,
        help_text="How many asynchronous training must finish.",
    )
    current = forms.ChoiceField(
        label="Backend in use",
        required=False,
        help_text="Savings are compared with this backend.",
        error_messages={"invalid_choice": "Choose one of the backends shown."},
    )

    class Meta:
        model = NamedProfile
        fields = PROFILE_FIELDS
        labels = {
            "turns": "Turns per rollout",
            "model_seconds": "Model seconds per turn",
            "train_seconds": "Training seconds per step",
            "spread": "Spread",
            "cold_share": "Cold share",
            "rollouts": "Rollouts per step",
        }
        help_texts = {
            "model_seconds": "The time that the model takes to reply.",
            "spread": "The standard deviation of a rollout’s model time, divided by its mean.",
            "train_seconds": "The time spent training after the rollouts end.",
            "rollouts": "The step waits for the slowest one. Enter 1 for asynchronous training.",
            "cold_share": "The share of starts whose image is not yet on the host, from 0 to 1.",
        }

    def __init__(self, query: QueryDict, jobs: JobQuerySet, backends: Sequence[str] | None = None) -> None:
        """`jobs` are those that the visitor may see. Without `backends`, any may be the one in use."""
        self._given = [name for name in PROFILE_FIELDS if query.get(name)]
        self.named_profiles = {each.slug: each for each in NamedProfile.objects.all()}
        self.named = self.named_profiles.get(query.get("profile", ""))
        self.start = Workload(self.named.profile) if self.named else Workload()
        self.named_job, self._job_fault = None, ""
        if prefix := query.get("job"):
            try:
                job = jobs.by_prefix(prefix)
                self.start, self.named_job, self.named = Workload.of_job(job), job, None
            except InputError as error:
                self._job_fault = f"{capfirst(str(error)[:200])}. To use a private job, sign in."
        values = {
            name: f"{value:.15g}"
            for name, value in (self.start.profile.model_dump() | FLEET_DEFAULTS).items()
        }
        super().__init__(values | {name: value for name, value in query.items() if value})
        for name in (*PROFILE_FIELDS, *FLEET_DEFAULTS):
            whole = not isinstance(self.fields[name], forms.FloatField)
            # A browser sends a number field that it cannot read as blank, which would mean the default.
            hints = {"inputmode": "numeric" if whole else "decimal", "placeholder": values[name]}
            self.fields[name].widget = forms.TextInput(hints)
            self.fields[name].error_messages |= {
                "invalid": "Enter a whole number." if whole else "Enter a number.",
                "min_value": "Enter at least %(limit_value)s.",
                "max_value": "Enter at most %(limit_value)s.",
            }
        # The column's own floor of 0 would be named for a negative count, though 0 is refused too.
        for name in ("turns", "rollouts"):
            self.fields[name].validators.clear()
        self._offer("profile", [(slug, slug) for slug in self.named_profiles])
        names = query.getlist("current") if backends is None else backends
        self._offer("current", [("", "Not stated"), *((name, name) for name in names)])
        if (current := query.get("current")) and current not in names:
            # It is refused, and stays in view until the visitor chooses another.
            self.fields["current"].widget.choices = [
                *self.fields["current"].widget.choices,
                (current, current),
            ]
        self._is_changed = {name for name in ASKED_LATER if self.data.get(name, "") != values.get(name, "")}

    def clean_job(self) -> None:
        if self._job_fault:
            raise forms.ValidationError(self._job_fault)

    @property
    def workload(self) -> Workload:
        return self.start.changed({name: self.cleaned_data[name] for name in self._given})

    def show_cold_share(self, share: float) -> None:
        """A cold basis changes it after the form was filled."""
        self.data = {**self.data, "cold_share": f"{share:.15g}"}

    def _offer(self, name: str, choices: list[tuple[str, str]]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = choices

    @property
    def first_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ASKED_FIRST]

    @property
    def later_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ASKED_LATER]

    @property
    def shows_later_fields(self) -> bool:
        """A value that the visitor chose, right or wrong, is never out of sight."""
        return bool(self._is_changed)
