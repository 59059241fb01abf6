"""Which samples are cited, and by which claims."""

from collections.abc import Collection

from django.db.models import QuerySet

from measurements.claims.digests import digest_of
from measurements.claims.models import Citation, Claim, Pin
from measurements.models import Run, Series


def cited_runs() -> QuerySet[Run]:
    """The runs that cannot be deleted or pruned, because a claim, perhaps a draft, rests on them."""
    followed = Citation.objects.values("series__participant__run")
    pinned = Pin.objects.exclude(claim__status=Claim.Status.RETRACTED).values("run")
    return Run.objects.filter(pk__in=followed) | Run.objects.filter(pk__in=pinned)


def cite(claim: Claim, series_ids: Collection[int]) -> None:
    """Make these the claim's citations. A digest is never taken again, or a save would hide tampering."""
    claim.citations.exclude(series__in=series_ids).delete()
    known = dict(Citation.objects.filter(series__in=series_ids).values_list("series", "digest"))
    new = Series.objects.filter(pk__in=series_ids).exclude(citations__claim=claim).only("pk")
    Citation.objects.bulk_create(
        Citation(claim=claim, series=series, digest=known.get(series.pk) or digest_of(series.read_samples()))
        for series in list(new)
    )
