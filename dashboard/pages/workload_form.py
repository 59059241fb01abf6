"""The calculator's fields. The question checks their values, and its defaults are only placeholders."""

from django import forms

from dashboard.pages.address import Address, label_of
from measurements.answers import Question
from measurements.tax.profile import Profile

# Most users know these. The others wait behind "More inputs".
ASKED_FIRST = ("turns", "model_seconds", "rollouts", "gpus", "price")
ASKED_LATER = ("current", "commands_per_turn", "spread", "cold_share", "train_seconds", "per_minute")


class WorkloadForm(forms.Form):
    def __init__(self, address: Address, backends: list[str]) -> None:
        super().__init__(address.query)
        answer, described = address.answer, Question.model_fields | Profile.model_fields
        for name in (*ASKED_FIRST, *ASKED_LATER):
            # A browser sends a number field that it cannot read as blank, which would mean the default.
            widget = forms.TextInput({"inputmode": "decimal"})
            if answer and name in Profile.model_fields:
                profile = answer.start if self.data.get(name) else answer.profile
                widget.attrs["placeholder"] = f"{getattr(profile, name):g}"
            help_text = described[name].description or ""
            self.fields[name] = forms.Field(
                required=False, widget=widget, label=label_of(name), help_text=help_text
            )
        # A name that was refused stays in view until the visitor chooses another.
        names = dict.fromkeys(filter(None, [*backends, self.data.get("current")]))
        self.fields["current"].widget = forms.Select(
            choices=[("", "Not stated"), *zip(names, names, strict=True)]
        )
        self.other_faults = {name: text for name, text in address.faults.items() if name not in self.fields}
        for name in address.faults.keys() & self.fields.keys():
            self.add_error(name, address.faults[name])

    @property
    def first_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ASKED_FIRST]

    @property
    def later_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ASKED_LATER]

    @property
    def shows_later_fields(self) -> bool:
        """A value that the visitor chose, right or wrong, is never out of sight."""
        return any(map(self.data.get, ASKED_LATER))
