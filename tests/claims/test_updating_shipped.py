"""An upgrade updates the shipped claims that no curator has changed."""

import json

import pytest

from measurements.claims.history import changes_of
from measurements.claims.loading import install_claims, shipped_claims
from measurements.claims.models import Claim
from tests.support.claims import SOURCE, TWICE_AS_FAST, UNDER_50_MS, acme, end_run, entry, make_claim
from tests.support.curating import curator_named, edit
from tests.support.installation import Installation
from tests.support.releases import FORMAT_1, SECRET_KEY, restore

OLD = {"slug": "fast", "system": "Acme", "statement": "Old.", "difference": "Ours differ."}
OLD |= {"conditions": "Two\nlines.", "sources": [SOURCE], "tests": [UNDER_50_MS]}
NEW = OLD | {"statement": "New.", "tests": [UNDER_50_MS | {"value": 5}]}
EDITS = {
    "the statement": lambda claim: edit(curator_named("c"), claim, {"statement": "Mine."}),
    "a test": lambda claim: edit(curator_named("c"), claim, {"tests-0-value": 60}),
    "a test added": lambda claim: claim.tests.create(**TWICE_AS_FAST),
    "a test removed": lambda claim: claim.tests.all().delete(),
    "a source, by SQL": lambda claim: claim.sources.update(title="Mine"),
    "a pin": lambda claim: claim.pins.create(run=end_run({})),
    "retracted": lambda claim: Claim.objects.update(status="retracted"),
    "renamed": lambda claim: Claim.objects.update(slug="mine"),
    "deleted": lambda claim: claim.delete(),
}


@pytest.fixture
def release(db, monkeypatch):
    def install(*claims):
        monkeypatch.setattr("measurements.claims.loading.shipped_claims", lambda: claims)
        install_claims()

    return install


def stored():
    return list(Claim.objects.values("pk", "slug", "statement", "status", "sources__title", "tests__value"))


def test_an_unedited_claim_follows_each_release_and_its_history_says_so(release):
    release(OLD)
    end_run({"a": acme(20)}, rounds=6)
    claim = Claim.objects.get()
    assert edit(curator_named("c"), claim, {}).status_code == 302  # saved without a change
    release(NEW)
    assert (Claim.objects.get(), entry().statement, entry().verdict) == (claim, "New.", "contradicted")
    newest = [(change.author, change.what) for change in changes_of(claim)[:3]]
    assert newest == [
        ("Shipped with envtax", what) for what in ("test added", "claim changed", "test removed")
    ]
    release(NEW | {"tests": []})
    assert (entry().tests, entry().verdict, entry().evidence) == ([], "cited", [])


@pytest.mark.parametrize("change", EDITS)
def test_an_edited_claim_is_left_alone(release, change):
    release(OLD)
    EDITS[change](Claim.objects.get())
    before = stored()
    release(NEW)
    assert stored() == before


def test_it_names_a_claim_that_it_left_behind_once(release, capsys):
    release(OLD)
    Claim.objects.update(statement="Mine.")
    release(NEW)
    release(NEW)
    assert capsys.readouterr().err == "Claim fast was not updated, because a curator has changed it.\n"


def test_a_curators_own_claim_with_a_shipped_slug_is_never_replaced(release):
    make_claim(statement="Mine.")
    release(OLD)
    release(NEW)
    assert entry().statement == "Mine."


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def test_the_released_claims_are_updated_except_the_edited_one(database, tmp_path, request):
    edited = "UPDATE claims_claim SET conditions = 'Mine.' WHERE slug = 'weenv-layer-groups';"
    url = restore(FORMAT_1, database, tmp_path, request, edited)
    envtax = Installation(tmp_path, DATABASE_URL=url, SECRET_KEY=SECRET_KEY)
    read = "from measurements.claims.ledger import ledger; print(ledger().model_dump_json())"
    done = envtax.run("shell", "--verbosity=0", "--command", read)
    claims = {claim["slug"]: claim for claim in json.loads(done.stdout)["claims"]}
    shipped = {claim["slug"]: claim for claim in shipped_claims()}
    assert claims.keys() == shipped.keys()
    behind = [
        slug for slug, claim in claims.items() if claim["difference"] != shipped[slug].get("difference", "")
    ]
    assert (behind, done.stderr.count("was not updated")) == (["weenv-layer-groups"], 1)
    left = claims["weenv-layer-groups"]
    assert (left["conditions"], left["tests"][0]["figure_only"]) == ("Mine.", False)
    share = claims["dsec-image-share"]
    assert (share["verdict"], len(share["figures"])) == ("cited", 1)
    assert claims["dsec-erofs-layers"]["figures"][0]["control"]["result"] == "negative"
