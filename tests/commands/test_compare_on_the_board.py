"""Which results `envtax compare` takes when no run is named."""

import pytest

from measurements.errors import InputError
from tests.support.factories import CONDITIONS, Fake, make_run

pytestmark = pytest.mark.django_db

GATE = ("a", "b", "--fail-if-slower", 10)


def test_an_import_with_the_opposite_result_does_not_open_the_gate(compare):
    make_run({"a": 900, "b": 100}, rounds=6)
    make_run({"a": 100, "b": 900}, ["warm", "cold", "state"], rounds=6, origin="imported")
    with pytest.raises(SystemExit, match="1"):
        compare(*GATE, "--scenario", "cold")
    assert "faster: a takes" in compare("a", "b", "--section", "elsewhere")
    with pytest.raises(InputError, match="imported or uploaded results have it, with --section elsewhere"):
        compare("a", "b", "--scenario", "state")


def test_backends_that_never_ran_together_are_taken_from_the_board(compare):
    first, second = (make_run({name: ms}, ["warm"]) for name, ms in (("a", 200), ("b", 100)))
    result = compare("a", "b", "--json")
    assert (result["verdict"], result["paired"], result["b"]["rank"]) == ("slower", False, 1)
    assert (result["a"]["run"], result["b"]["run"]) == (str(first.pk), str(second.pk))


def test_a_shared_run_wins_and_a_newer_result_is_named(compare):
    make_run({"a": 100, "b": 100}, ["warm"])
    newer = make_run({"a": 900}, ["warm"])
    assert f"a has a newer result. To use it, name a@{newer}." in compare("a", "b")


@pytest.mark.parametrize("fault", [Fake(failure_rate=1), Fake(problem="no engine")])
def test_the_gate_does_not_pass_on_an_old_result_of_a_backend_that_has_failed_since(compare, capsys, fault):
    good = make_run({"a": 100, "b": 200}, ["warm"])
    bad = make_run({"a": fault}, ["warm"])
    with pytest.raises(SystemExit, match="1"):
        compare(*GATE)
    assert f"a failed in the newer run {bad}" in capsys.readouterr().err
    compare(*GATE, "--run", good)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"conditions": CONDITIONS.model_copy(update={"link": "unlimited"})}, "differ in link"),
        ({"status": "cancelled"}, "only a partial run of b"),
    ],
)
def test_the_gate_judges_unlike_or_partial_results_only_if_they_are_named(compare, fields, message):
    first, second = make_run({"a": 100}, ["warm"]), make_run({"b": 200}, ["warm"], **fields)
    with pytest.raises(InputError, match=message):
        compare(*GATE)
    compare(f"a@{first}", f"b@{second}", "--fail-if-slower", 10)
