"""Claims for tests, and made-up runs that bear on them."""

from measurements.claims.ledger import entry_of, with_parts
from measurements.claims.models import Claim
from measurements.models.signals import runs_ended
from measurements.recorded.conditions import BackendFacts
from tests.support.factories import CONDITIONS, EVERY_CASE, Fake, make_run

SOURCE = {"title": "Their post", "url": "https://example.org/post", "read": "primary"}
UNDER_50_MS = {"kind": "threshold", "measure": "create", "side": "below", "value": 50}
TWICE_AS_FAST = {"kind": "ratio", "measure": "startup", "baseline": "other", "side": "above", "value": 2}
REFERENCES = ("eager", "dsec-style", "weenv-style", "agentenv-style", "docker")


def make_claim(*tests, slug="fast", pins=(), **fields):
    defaults = {
        "system": "Acme",
        "statement": "It is fast.",
        "difference": "Ours differ.",
        "status": "published",
    }
    claim = Claim.objects.create(slug=slug, **defaults | fields)
    claim.sources.create(**SOURCE)
    for test in tests:
        claim.tests.create(**test)
    for run in pins:
        claim.pins.create(run=run)
    return claim


def entry(slug="fast"):
    return entry_of(with_parts(Claim.objects.all()).get(slug=slug))


def acme(create_ms, round_trip_ms=None, emulated_cpu=False, **fields):
    """The system itself, attested."""
    facts = BackendFacts(round_trip_ms=round_trip_ms, emulated_cpu=emulated_cpu)
    return Fake(create_ms / 0.8, **{"system": "Acme", "attested": True, "facts": facts} | fields)


def acme_style(startup_ms, **fields):
    return Fake(startup_ms, family="reference", system="Acme", **fields)


def end_run(backends, cases=("warm",), *, suite="standard", rounds=8, **fields):
    conditions = CONDITIONS.model_copy(update={"suite": suite})
    run = make_run(backends, cases, rounds=rounds, conditions=conditions, **fields)
    runs_ended.send(sender=type(run), runs=[run])
    return run


def end_standard_run():
    return end_run(REFERENCES, EVERY_CASE, rounds=6)
