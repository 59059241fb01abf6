"""`envtax claims`: the gate, and the stored verdicts that it checks."""

import json
from dataclasses import asdict
from typing import Annotated

from django_typer.management import command
from typer import Option

from dashboard.gate import run_gate
from dashboard.gate.pages import PAGES_PER_KIND
from dashboard.management.base import EnvtaxCommand
from measurements.claims.assessing import reassess_all
from measurements.claims.ledger import ledger


class Command(EnvtaxCommand):
    help = "Check the published claims and the pages that show them."

    # Named apart from Django's own `check`, which every command inherits.
    @command(name="check")
    def check_claims(
        self,
        as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
        pages: Annotated[int, Option(min=1, help="How many pages of each kind to fetch.")] = PAGES_PER_KIND,
    ) -> None:
        """Check sources, evidence, controls, verdicts and links.

        It uses no network, and exits with status 1 if it finds a fault.
        """
        report = run_gate(pages)
        if as_json:
            self.stdout.write(json.dumps({"ok": not report.faults, **asdict(report)}))
        else:
            for fault in report.faults:
                self.write(str(fault))
            found = {0: "no fault", 1: "1 fault"}.get(len(report.faults), f"{len(report.faults)} faults")
            self.stdout.write(f"Checked {report.claims} claims and {report.addresses} addresses: {found}.")
        if report.faults:
            raise SystemExit(1)

    @command()
    def refresh(self) -> None:
        """Compute every verdict again, and list the published claims with their verdicts."""
        reassess_all()
        for claim in ledger().claims:
            self.write(f"{claim.verdict:24}  {claim.slug}")
