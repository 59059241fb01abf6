"""The forms of a claim and of its tests."""

import json
from typing import Any

from django import forms
from django.utils.html import format_html
from pydantic_core import from_json

from measurements.claims.addresses import former_slugs
from measurements.claims.matching import why_it_cannot_match
from measurements.claims.models import Claim, ClaimTest
from measurements.claims.sentences import sentence_of

# Each side in the words of a threshold, and of a ratio. The stylesheet shows those of the chosen kind.
_SIDES = {
    "above": (
        "The backend’s figure is above the value.",
        "The backend gains at least the value. With 2, it is at least twice as fast as the baseline.",
    ),
    "below": (
        "The backend’s figure is below the value.",
        "The backend gains at most the value. With 2, it is at most twice as fast. "
        "To say that it is at least twice as slow, enter 0.5.",
    ),
}
_BOTH_WORDINGS = '<span class="of-figure">{}</span> <span class="of-ratio">{}</span>'


class ClaimForm(forms.ModelForm[Claim]):
    def clean_slug(self) -> str:
        slug: str = self.cleaned_data["slug"]
        holder = former_slugs().get(slug)
        if holder and self.instance.slug not in (slug, holder):
            raise forms.ValidationError(f"This address redirects to the claim {holder}. Choose another slug.")
        return slug


class _StorableJson(json.JSONDecoder):
    def decode(self, s: str, *args: Any) -> Any:
        # Python's own parser raises errors that the form does not catch on long numbers and deep nesting.
        try:
            value = from_json(s)
            json.dumps(value, allow_nan=False)
        except ValueError as error:
            raise json.JSONDecodeError(str(error), s, 0) from None
        return value


class _JsonField(forms.JSONField):
    def __init__(self, **options: Any) -> None:
        options |= {"decoder": _StorableJson, "widget": forms.TextInput({"class": "vTextField"})}
        # A hidden copy of the first value would not follow its row when a merge renumbers the rows.
        options["show_hidden_initial"] = False
        super().__init__(**options)

    def validate(self, value: Any) -> None:
        super().validate(value)
        if "\\u0000" in json.dumps(value):  # PostgreSQL cannot store it
            raise forms.ValidationError("Null characters are not allowed.")


class ClaimTestForm(forms.ModelForm[ClaimTest]):
    side = forms.ChoiceField(
        label="The claim says",
        required=False,
        choices=[(side, format_html(_BOTH_WORDINGS, *words)) for side, words in _SIDES.items()],
        widget=forms.RadioSelect,
    )

    class Meta:
        model = ClaimTest
        fields = [each.name for each in ClaimTest._meta.fields if each.name not in ("id", "claim")]
        field_classes = {"profile": _JsonField, "parts": _JsonField}

    def full_clean(self) -> None:
        super().full_clean()
        # An untouched test must not stand in the way of other edits, or of a retraction.
        if self.is_bound and not self.errors and self.has_changed():
            for name, fault in why_it_cannot_match(self.instance).items():
                self.add_error(name, fault)

    def in_words(self, system: str) -> str:
        """The test as it is typed, or else the first thing that is wrong with it."""
        for name, errors in self.errors.items():
            return f"{self[name].label}: {errors[0]}"
        return sentence_of(self.instance, system)
