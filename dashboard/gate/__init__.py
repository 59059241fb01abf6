"""The gate: `envtax claims check`."""

from dataclasses import dataclass

from dashboard.gate.claims import check_claims
from dashboard.gate.faults import Fault
from dashboard.gate.pages import PAGES_PER_KIND, check_pages


@dataclass(frozen=True)
class Report:
    claims: int
    addresses: int
    faults: list[Fault]


def run_gate(per_kind: int = PAGES_PER_KIND) -> Report:
    claims, of_claims = check_claims()
    addresses, of_pages = check_pages(per_kind)
    return Report(claims, addresses, of_claims + of_pages)
