"""The sentence that opens the front page, the calculator and the compare page's tax."""

import pytest

from measurements.recorded.conditions import BackendFacts
from measurements.samples import Case
from tests.support.factories import KNOWN, Fake, make_run
from tests.support.reading import headline_of

pytestmark = pytest.mark.django_db

NO_COLD = {"cold": "it has no cache"}


def costing(warm, cold=None, **more):
    """In seconds. The default workload has 40 s of model time."""
    return Fake(warm * 1000, exec_ms=0, teardown_ms=0, cold_ms=cold and cold * 1000, **{"noise": 0} | more)


def test_warm_and_cold_images_each_get_the_cheapest_and_the_costliest_real_system(client):
    backends = {"slow": costing(10, 40), "fast": costing(2.5, 160), "between": costing(5, 90)}
    others = {"eager": costing(1, 1, family="reference"), "process": KNOWN["process"]}
    make_run(backends | others, rounds=10)
    assert headline_of(client.get("/")) == (
        "With warm images, the environment takes 5.9% of a rollout’s time with fast, and 20.0% with slow. "
        "With cold images, it takes 50.0% with slow, and 80.0% with fast."
    )


@pytest.mark.parametrize(
    ("backends", "rounds", "ending"),
    [
        ({"a": costing(10), "b": costing(10)}, 2, "20.0% of a rollout’s time with a and b (a tie)."),
        (
            {"a": costing(10), "b": costing(10.1)},
            6,
            "20.0% to 20.2% of a rollout’s time with a and b (a tie).",
        ),
        ({"a": costing(10), "b": costing(10), "c": costing(40)}, 6, "a and b (a tie), and 50.0% with c."),
        ({"a": costing(10), "b": costing(40), "c": costing(40)}, 6, "a, and 50.0% with b and c (a tie)."),
        # Their intervals overlap, but the recommendation would tell them apart.
        ({"a": costing(10), "b": costing(12)}, 6, "with a, and 23.1% with b."),
        ({"a": costing(10), "b": costing(10.1)}, 10, "with a, and 20.2% with b."),
    ],
)
def test_a_tie_is_called_a_tie(client, backends, rounds, ending):
    make_run(backends, ["warm"], rounds=rounds)
    for path in ("/", "/tax/"):
        assert headline_of(client.get(path)).endswith(ending)


def test_cold_images_can_tie_where_warm_ones_do_not(client):
    make_run({"a": costing(1, 40, noise=0.2), "b": costing(10, 40, noise=0.2)}, rounds=12)
    warm, cold = headline_of(client.get("/")).split("With cold images")
    assert ("tie" in warm, "tie" in cold) == (False, True)


@pytest.mark.parametrize("cold_share", [0.5, 1])
def test_it_names_no_backend_whose_cold_start_was_not_measured(client, cold_share):
    make_run(
        {"a": costing(5, 15), "b": costing(10, 70), "unknown": costing(1, unsupported=NO_COLD)}, rounds=6
    )
    headline = headline_of(client.get("/tax/", {"cold_share": cold_share}))
    assert "with a, and" in headline and "unknown" not in headline


def test_it_says_which_starts_its_figures_are_of(client):
    make_run({"a": costing(10, 10)}, ["cold"], rounds=1)
    assert headline_of(client.get("/")).startswith("With cold images, the environment takes 20.0%")
    make_run({"a": costing(10, 10)}, ["warm"], rounds=1)
    assert headline_of(client.get("/tax/?cold_share=0.25")).startswith("With 25% of images cold,")


def test_it_says_so_where_the_cold_figures_are_of_other_commands(client):
    make_run({"a": costing(10, 40)}, ["warm", "cold", Case("episode")], rounds=1)
    assert headline_of(client.get("/")).endswith(
        "With cold images and trivial commands, it takes 50.0% with a."
    )


def test_it_passes_over_too_few_trials_and_an_emulated_cpu(client):
    emulated = costing(30, facts=BackendFacts(emulated_cpu=True))
    make_run({"slow": costing(10), "fast": costing(2.5), "emulated": emulated}, ["warm"], rounds=6)
    make_run({"glimpsed": costing(40)}, ["warm"], rounds=3)
    assert headline_of(client.get("/")).endswith("with fast, and 20.0% with slow.")


def test_a_reference_backend_is_named_only_as_one(client):
    make_run({"eager": costing(10, family="reference")}, ["warm"], rounds=1)
    assert headline_of(client.get("/")).endswith("with the reference backend eager.")
