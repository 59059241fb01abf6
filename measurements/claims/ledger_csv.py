"""The ledger as CSV: a row for each figure, or one for a claim that has none."""

from collections.abc import Iterator

from measurements.claims.job_figures import JobFigure
from measurements.claims.ledger import Ledger, LedgerClaim
from measurements.claims.verdicts import ClaimVerdict, Control, Ruling
from measurements.formats.cells import BYTE_ORDER_MARK, cells

COLUMNS = (
    *("slug", "system", "statement", "verdict", "reason", "read", "sources", "conditions", "difference"),
    *("test", "unit", "claimed", "claimed_value", "value", "low", "high", "figure_verdict", "profile"),
    *("backend", "family", "origin", "case", "against", "runs", "stale", "digests"),
    *("test_sentence", "unmeasured_tests", "verdict_label", "control", "control_detail", "job"),
)


def ledger_as_csv(ledger: Ledger) -> bytes:
    rows = [
        COLUMNS,
        *([row.get(name) for name in COLUMNS] for claim in ledger.claims for row in _rows(claim)),
    ]
    return BYTE_ORDER_MARK + "".join(f"{cells(row)}\n" for row in rows).encode()


def _rows(claim: LedgerClaim) -> Iterator[dict[str, object]]:
    about = dict(claim) | {
        "read": " ".join(claim.reads),
        "sources": " ".join(source.url for source in claim.sources if source.url),
        "test_sentence": " ".join(test.sentence for test in claim.tests),
        "unmeasured_tests": " ".join(claim.unmeasured),
    }
    sentences = {test.test: test.sentence for test in claim.tests}
    for figure in claim.figures:
        own = _figure(figure) | {"test_sentence": sentences.get(figure.test)}
        yield about | own | _evidence(claim, figure.cited_series)
    for of_job in claim.job_figures:
        yield (
            about
            | _beside(of_job)
            | {"unit": "share", "figure_verdict": ClaimVerdict.CITED, "job": str(of_job.job)}
        )
    if not claim.has_figures:
        of_sums = (test.sum_control for test in claim.tests if test.sum_control)
        worst = max(of_sums, key=lambda control: control.result != "negative", default=None)
        yield about | _control(worst) | _evidence(claim, [each.series for each in claim.evidence])


def _beside(figure: Ruling | JobFigure) -> dict[str, object]:
    claimed = figure.claimed
    return dict(figure.ours) | {
        "test": figure.label,
        "claimed": claimed.wording,
        "claimed_value": claimed.value,
    }


def _control(control: Control | None) -> dict[str, object]:
    return {"control": control.result, "control_detail": control.sentence} if control else {}


def _figure(figure: Ruling) -> dict[str, object]:
    return {
        **_beside(figure),
        **_control(figure.control),
        "unit": figure.unit,
        "figure_verdict": figure.verdict,
        "profile": figure.profile,
        "backend": figure.subject.backend,
        "family": figure.subject.family,
        "case": figure.subject.case,
        "against": figure.against,
    }


def _evidence(claim: LedgerClaim, series_ids: list[int]) -> dict[str, object]:
    """The digests come in the order of `series_ids`: the backend's, then its baseline's."""
    by_series = {each.series: each for each in claim.evidence}
    cited = [by_series[series_id] for series_id in series_ids if series_id in by_series]
    if not cited:
        return {}
    return {
        "origin": " ".join(dict.fromkeys(each.origin for each in cited)),
        "runs": " ".join(dict.fromkeys(str(each.run) for each in cited)),
        "stale": any(each.stale for each in cited),
        "digests": " ".join(each.digest for each in cited),
    }
