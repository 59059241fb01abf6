"""The slugs that claims had before a curator changed them, which their history records."""

from measurements.claims.models import Claim


def former_slugs() -> dict[str, str]:
    """Each slug that was once public and no longer is, with the present slug of its last holder."""
    present = dict(Claim.objects.public().values_list("pk", "slug"))
    records = Claim.history.exclude(status=Claim.Status.DRAFT).exclude(slug__in=present.values())
    holders = dict(records.order_by("history_id").values_list("slug", "id"))
    return {slug: present[holder] for slug, holder in holders.items() if holder in present}
