"""Publishers' figures for other pages, read from the claims so that an edit or a retraction reaches them."""

from typing import NamedTuple

from measurements.claims.models import Claim, ClaimTest


class Quote(NamedTuple):
    publisher: str
    statement: str
    slug: str


def published_startup_shares() -> list[Quote]:
    tests = ClaimTest.objects.filter(
        claim__in=Claim.objects.published(), kind=ClaimTest.Kind.TAX, measure="startup_share", value__gt=0
    )
    rows = tests.values_list("claim__publisher", "claim__statement", "claim__slug")
    return list(map(Quote._make, rows))
