"""A test in plain words, for the curator's form, the claim's page, its history and the ledger."""

from measurements.claims.models.claim_test import ClaimTest
from measurements.claims.verdicts import exact_digits, fits_three_digits, show_exactly
from measurements.claims.wording import quantity_of
from measurements.scenarios import KINDS, Load

_ON_A_REFERENCE = "On a reference backend, it only has to be"


def sentence_of(test: ClaimTest, system: str) -> str:
    if not test.is_well_formed:
        return "This test is malformed."
    if test.kind == test.Kind.SUM:
        return f"{' + '.join(f'{part:,}' for part in test.parts)} adds up to {test.value:,.15g}."
    if test.kind == test.Kind.JOBS:
        return f"We show {quantity_of(test)} in each published job."
    if test.kind == test.Kind.SPREAD:
        return _divided(test, "the slowest real backend", "the fastest")
    backend = test.backend or system
    ours = _with_case(test, backend, test.cache, test.variant)
    theirs = _with_case(
        test,
        test.baseline or backend,
        test.baseline_cache or test.cache,
        test.baseline_variant or test.variant,
    )
    if test.figure_only:
        if test.is_ratio:
            return _divided(test, theirs, ours)
        whose = f"{ours} and for {theirs}" if test.has_baseline else ours
        return f"{_conditions(test)}, we show {quantity_of(test)} for {whose}."
    opening = f"{_conditions(test)}, {quantity_of(test)}"
    if test.kind == test.Kind.RATIO:
        sentence = f"{opening} is {_by_how_much(test)} for {ours} than for {theirs}."
        if not test.direction:
            sentence += f" It also passes if it is {'higher' if test.limit > 1 else 'lower'}."
        elif test.limit != 1:
            sentence += f" {_ON_A_REFERENCE} {test.direction}."
        return sentence
    limit = f"{test.side} {show_exactly(test.limit, test.claimed_unit)}"
    sentence = f"{opening} is {limit} for {ours}{', as timed inside the server' * test.inside_server}."
    if test.has_baseline:
        sentence += f" {_ON_A_REFERENCE} {test.direction} than for {theirs}."
    return sentence


def _divided(test: ClaimTest, larger: str, smaller: str) -> str:
    return f"{_conditions(test)}, we divide {quantity_of(test)} for {larger} by that for {smaller}."


def _by_how_much(test: ClaimTest) -> str:
    if test.limit == 1:
        return test.direction
    if test.limit > 1 or fits_three_digits(1 / test.limit):
        factor = f"{exact_digits(max(test.limit, 1 / test.limit)):,f}"
    else:
        factor = f"1/{exact_digits(test.limit):,f}"
    bound = "at least" if test.direction else "at most"
    return f"{bound} {factor} times {'lower' if test.limit > 1 else 'higher'}"


def _conditions(test: ClaimTest) -> str:
    """Those that the backend and its baseline share."""
    kind = KINDS[test.scenario]
    details = [_variant(test, test.variant)] if test.variant and not test.baseline_variant else []
    if kind.has_both_caches and not test.baseline_cache:
        details.append(f"a {test.cache} image")
    if kind.has_concurrency:
        largest = "the largest burst measured" if kind.load is Load.AT_ONCE else "the highest load measured"
        details.append(f"{test.concurrency:,} at once" if test.concurrency else largest)
    if test.kind == test.Kind.TAX:
        changes = ", ".join(f"{name} = {value}" for name, value in sorted(test.profile.items()))
        details.append(f"a profile with {changes}" if changes else "the default profile")
    return _detailed(f"In the {test.scenario} scenario", details)


def _with_case(test: ClaimTest, backend: str, cache: str, variant: str) -> str:
    details = [_variant(test, variant)] if test.baseline_variant else []
    if test.baseline_cache:
        details.append(f"a {cache} image")
    return _detailed(backend, details)


def _variant(test: ClaimTest, variant: str) -> str:
    return KINDS[test.scenario].modes.get(variant, variant)


def _detailed(text: str, details: list[str]) -> str:
    return f"{text} ({', '.join(details)})" if details else text
