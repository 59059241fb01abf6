"""Choices that live in a page's URL. A bad one gets a message beside its field, and the default is shown."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.http import QueryDict

# Far past any real list, and small enough to be any database's OFFSET.
LAST_PAGE = 1_000_000


class PagedForm(forms.Form):
    page = forms.IntegerField(required=False, min_value=1, max_value=LAST_PAGE)

    def __init__(self, query: QueryDict, **choices: Iterable[str]) -> None:
        """Each keyword adds a field with those choices. A blank choice stands for "all"."""
        super().__init__(query)
        for name, offered in choices.items():
            labelled = [(each, each or "all") for each in offered]
            self.fields[name] = forms.ChoiceField(choices=labelled, required=False)

    def chosen(self, name: str, default: Any = None) -> Any:
        self.is_valid()
        value = self.cleaned_data.get(name)
        return default if value in (None, "") else value

    def page_of(self, items: Any, a_page: int) -> Page[Any]:
        return Paginator(items, a_page).get_page(self.chosen("page", 1))
