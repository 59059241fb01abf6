"""What evidence can say about a claim, and how several rulings make one verdict."""

import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from enum import IntEnum, StrEnum
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from measurements import units

# Kernels, engines and the systems themselves all ship several releases in this time.
STALE_AFTER = timedelta(days=90)

Unit = Literal["ms", "bytes", "share", "times"]


class ClaimVerdict(StrEnum):
    CONFIRMED = "confirmed"
    CONTRADICTED = "contradicted"
    REPRODUCED = "mechanism-reproduced"
    NOT_REPRODUCED = "mechanism-not-reproduced"
    INCONCLUSIVE = "inconclusive"
    CITED = "cited"


LABELS = {
    ClaimVerdict.CONFIRMED: "Confirmed on the real system",
    ClaimVerdict.CONTRADICTED: "Contradicted on the real system",
    ClaimVerdict.REPRODUCED: "Same direction on a reference backend",
    ClaimVerdict.NOT_REPRODUCED: "Not seen on a reference backend",
    ClaimVerdict.INCONCLUSIVE: "Inconclusive",
    ClaimVerdict.CITED: "Cited, not tested",
}
MEANINGS = {
    ClaimVerdict.CONFIRMED: "We measured the real system, and our whole 95% interval meets the claim.",
    ClaimVerdict.CONTRADICTED: "We measured the real system, and our whole 95% interval misses the claim.",
    ClaimVerdict.REPRODUCED: (
        "Our own small implementation of the mechanism shows an effect in the claimed direction. "
        "That says nothing of the publisher’s figure."
    ),
    ClaimVerdict.NOT_REPRODUCED: (
        "Our own small implementation of the mechanism shows no effect, or the opposite one. "
        "That says nothing of the publisher’s figure."
    ),
    ClaimVerdict.INCONCLUSIVE: "There is evidence, but it does not decide the claim.",
    ClaimVerdict.CITED: "We report the claim and give no verdict. Any figure of ours is only for context.",
}
POSITIVE = (ClaimVerdict.CONFIRMED, ClaimVerdict.REPRODUCED)
"""The verdicts that require a negative control."""


class Standing(IntEnum):
    """The most that a piece of evidence could decide, whatever its numbers are."""

    SECOND_HAND = 0
    NOTHING = 1
    MECHANISM = 2
    SYSTEM = 3


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Amount(_Record):
    """A value with its 95% interval, where there is enough to give one."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Claimed(_Record):
    side: Literal["above", "below"]
    value: float | None
    other_end: float | None
    wording: str


class Reading(_Record):
    """What one series shows."""

    series: int
    twin_series: int | None = None
    """The same backend under the other cache, where a tax mixes warm and cold starts."""
    backend: str
    family: str
    case: str
    unit: Unit
    amount: Amount
    trials: int
    failed: int


class Control(_Record):
    """The same question, asked where the answer must be no."""

    result: Literal["negative", "positive", "not run"] = Field(
        description="A positive verdict requires `negative`."
    )
    sentence: str


class Ruling(_Record):
    """One test on one backend in one run: our figure beside theirs."""

    test: int
    label: str
    metric: str
    """Of the samples to look at. Blank where all of them count."""
    unit: Unit
    claimed: Claimed
    ours: Amount
    profile: str
    """The workload profile behind a share of an iteration."""
    caveats: tuple[str, ...]
    run: UUID
    origin: str
    subject: Reading
    baseline: Reading | None
    contrast: str = ""
    """What sets the two apart, such as "a cold image against a warm image"."""
    standing: Standing
    verdict: ClaimVerdict
    reason: str
    control: Control | None = Field(None, description="Null for a figure that gives no verdict.")

    @property
    def is_figure_only(self) -> bool:
        return self.verdict == ClaimVerdict.CITED

    @property
    def why_no_figure(self) -> str:
        """For when `ours` has no value."""
        if zeros := [each for each in self.readings if each.amount.value == 0]:
            name = self.subject.backend if zeros[0] is self.subject else self.against
            return f"no ratio, because {name} has {show(0, zeros[0].unit)}"
        return "too few successful trials"

    @property
    def against(self) -> str:
        """The baseline, by what sets it apart."""
        if self.baseline is None:
            return ""
        return self.baseline.case if self.baseline.backend == self.subject.backend else self.baseline.backend

    @property
    def readings(self) -> list[Reading]:
        return [self.subject, self.baseline] if self.baseline else [self.subject]

    @property
    def cited_series(self) -> list[int]:
        return [each for one in self.readings for each in (one.series, one.twin_series) if each]


class Judgement(_Record):
    verdict: ClaimVerdict
    reason: str
    findings: tuple[Ruling, ...] = ()
    """The rulings, under the name that they are stored by."""


def show(value: float | None, unit: Unit) -> str:
    """A figure of ours."""
    return {"ms": units.duration, "bytes": units.size, "share": units.percent, "times": units.ratio}[unit](
        value
    )


def exact_digits(value: float) -> Decimal:
    return Decimal(f"{value:.15g}").normalize()


def show_exactly(value: float, unit: Unit) -> str:
    """A publisher's figure, with neither fewer digits nor more."""
    digits = exact_digits(value)
    if fits_three_digits(value) and (unit != "bytes" or digits % 1 == 0):
        return re.sub(r"(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)", r"\1", show(value, unit))
    return {"ms": "{:,f} ms", "bytes": "{:,f} B", "share": "{:,%}", "times": "{:,f}×"}[unit].format(digits)


def fits_three_digits(value: float) -> bool:
    return float(f"{value:.3g}") == float(f"{value:.15g}")


def combine(rulings: Sequence[Ruling], tests: int) -> Judgement:
    """Each test is settled by its best evidence, which must agree. A claim passes only if every test does.

    `tests` counts those that give a verdict.
    """
    judged = [ruling for ruling in rulings if not ruling.is_figure_only]
    best = [
        ruling
        for ruling in judged
        if ruling.standing == max(other.standing for other in judged if other.test == ruling.test)
    ]
    by_test = {each.test: {other.verdict for other in best if other.test == each.test} for each in best}
    verdicts = {min(said) if len(said) == 1 else ClaimVerdict.INCONCLUSIVE for said in by_test.values()}
    # A part that fails sinks the whole, and a part that is open keeps the whole open.
    order = (
        ClaimVerdict.CONTRADICTED,
        ClaimVerdict.NOT_REPRODUCED,
        ClaimVerdict.INCONCLUSIVE,
        ClaimVerdict.REPRODUCED,
    )
    verdict = next((each for each in order if each in verdicts), ClaimVerdict.CONFIRMED)

    if verdict == ClaimVerdict.INCONCLUSIVE and any(len(said) > 1 for said in by_test.values()):
        reason = "Equally strong evidence disagrees."
    elif verdict in POSITIVE and len(by_test) < tests:
        outcome = "meets the claim" if verdict == ClaimVerdict.CONFIRMED else "goes in the claimed direction"
        verdict = ClaimVerdict.INCONCLUSIVE
        reason = f"What was measured {outcome}, but part of the claim was not measured."
    else:
        reason = " ".join(dict.fromkeys(ruling.reason for ruling in best if ruling.verdict == verdict))
    return Judgement(verdict=verdict, reason=reason, findings=tuple(rulings))
