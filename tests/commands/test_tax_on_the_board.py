"""The basis, overhead and savings, which the command, the API and the page must agree on."""

import pytest

from measurements.errors import InputError
from measurements.models import Backend
from measurements.samples import Case
from tests.support.episodes import episode_samples
from tests.support.factories import CONDITIONS, Fake, make_run, store_series

pytestmark = pytest.mark.django_db

NO_EPISODE = Fake(1, unsupported={"episode": "no Python"})
FLEET = {"rollouts": 8, "gpus": 64, "price": 2}


@pytest.fixture
def tax(command):
    def run(*names, **options):
        flags = [word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value)]
        return command("tax", *names, *flags, "--json")

    return run


def by_name(reply):
    return {row["backend"]: row for row in reply["backends"]}


def store_episodes(run, name, **times):
    store_series(run, name, Case("episode"), episode_samples(**times))


def test_each_row_has_its_own_run(tax, command):
    old, new = make_run(["a", "b"], rounds=2), make_run(["b"], ["warm"], rounds=2)
    reply = tax()
    assert {name: row["run"] for name, row in by_name(reply).items()} == {"a": str(old.pk), "b": str(new.pk)}
    assert reply["run"] == str(new.pk)
    assert f"(run {old})" in command("tax", "--details")


def test_it_defaults_to_the_scenario_closest_to_training_that_the_named_backends_have(tax):
    make_run({"a": 100, "b": NO_EPISODE}, ["warm", "episode"], rounds=2)
    assert (tax()["scenario"], by_name(tax())["b"]["tax"]) == ("episode", None)
    assert tax(scenario="auto") == tax()
    assert (tax("a", "b")["scenario"], tax("a")["scenario"]) == ("warm", "episode")


def test_the_users_turns_count_in_an_episode(tax):
    store_episodes(make_run({}), "a", startup=1, steps=[0.2] * 7, verify=2, teardown=1)
    shares = [tax(scenario="episode", turns=turns)["backends"][0]["tax"] for turns in (30, 300)]
    assert shares == pytest.approx([10 / 70, 64 / 664])


def test_the_work_of_a_long_command_is_no_overhead_whichever_backends_are_named(tax):
    for name, step in (("direct", 60), ("slow", 61)):
        store_episodes(make_run({}), name, startup=1, steps=[step], verify=None, teardown=0)
    options = {"scenario": "episode", "turns": 1, "model_seconds": 38}
    slow = by_name(tax(**options))["slow"]
    assert [slow["tax"], slow["overhead"], slow["work_share"]] == pytest.approx([0.62, 0.02, 0.6])
    assert (slow["work_from"], slow["overhead_at_least"]) == (["direct"], False)
    assert tax("slow", **options)["backends"] == [slow]


def test_work_is_never_taken_from_another_image(tax):
    store_episodes(make_run({}), "a", steps=[5])
    store_episodes(make_run({}, conditions=CONDITIONS.model_copy(update={"image": "other"})), "b", steps=[1])
    a = by_name(tax(scenario="episode"))["a"]
    assert (a["work_from"], a["overhead_at_least"]) == ([], True)


def test_a_saving_does_not_depend_on_which_run_is_newest(tax):
    make_run({"docker": 3000, "fast": 200}, ["warm", "episode"], rounds=8)
    asked = {"scenario": "auto", "current": "docker", **FLEET}
    before = by_name(tax(**asked))["fast"]["saved_a_day"]
    make_run({"docker": 3000, "fast": 200}, ["warm"], rounds=8)
    make_run({"other": 5}, ["burst"], rounds=2)
    make_run({"docker": 1, "fast": 900}, ["episode"], rounds=8, origin="imported")
    assert by_name(tax(**asked))["fast"]["saved_a_day"] == before


def test_savings_need_a_fleet_and_count_the_price_of_sandboxes(tax, command):
    command("backend", "add", "rented", "--driver", "process", "--sandbox-price", 0.5)
    make_run({"slow": 3000, "rented": 200}, ["warm"], rounds=8)
    assert by_name(tax(rollouts=8))["rented"]["saved_a_day"] is None
    assert by_name(tax(gpus=64, price=2))["rented"]["saved_a_day"] is None
    hours_alone = by_name(tax("rented", current="slow", rollouts=8, gpus=64))["rented"]
    assert hours_alone["saved_a_day"] is None
    priced = by_name(tax(**FLEET))["rented"]["saved_a_day"]
    Backend.objects.update(sandbox_price=None)
    assert priced < by_name(tax(**FLEET))["rented"]["saved_a_day"] == 2 * hours_alone["gpu_hours_a_day"]
    assert "money saved per day" in command("tax", "--rollouts", 8, "--gpus", 64, "--price", 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"price": 2}, "--price requires --gpus"),
        ({"gpus": 0}, "--gpus must be at least 1"),
        ({"gpus": 1, "price": "nan"}, "--price must be a finite number"),
        ({"profile": "theirs"}, "no profile is named 'theirs'"),
        ({"current": "nobody"}, "--current is one of a, broken, not 'nobody'"),
        ({"current": "broken", "gpus": 1}, "because broken has no tax.*every trial failed"),
    ],
)
def test_a_bad_option_is_named(tax, options, message):
    make_run({"a": 1, "broken": Fake(failure_rate=1)}, ["warm"], rounds=1)
    with pytest.raises(InputError, match=message):
        tax(**options)


def test_the_apis_board_ranks_and_can_be_asked_for_again(client):
    make_run({"slow": 300}, ["warm"], rounds=6)
    make_run({"fast": 100}, ["warm"], rounds=6)
    reply = client.get("/api/v1/board").json()
    assert [(each["backend"], each["rank"]) for each in reply["results"]] == [("fast", 1), ("slow", 2)]
    make_run({"slow": 1}, ["warm"], rounds=6)
    assert client.get("/api/v1/board", {"board": reply["board"]}).json() == reply
    assert client.get("/api/v1/board", {"backend": "nobody"}).status_code == 422


def test_the_stated_profile_is_the_one_chosen_even_with_no_cold_trials(command, client):
    make_run(["a"], ["warm"], rounds=6)
    printed = " ".join(command("tax", "--cold-share", 0.5).split())
    assert "50% cold starts" in printed
    assert "cold starts were not measured" in printed
    assert "50% cold starts" in client.get("/tax/", {"cold_share": 0.5}).text


def test_auto_passes_over_episodes_in_which_the_named_backends_ran_different_steps(tax):
    for name in "ab":
        settings = {"scenario_settings": {"episode": {"steps": name}}}
        make_run([name], ["warm", "episode"], rounds=6, conditions=CONDITIONS.model_copy(update=settings))
    assert tax("a", "b", scenario="auto")["scenario"] == "warm"
    assert tax("a", scenario="auto")["scenario"] == "episode"


def test_savings_state_the_sandbox_prices_that_they_count(command):
    command("backend", "add", "rented", "--driver", "process", "--sandbox-price", 0.5)
    make_run({"slow": 3000, "rented": 200}, ["warm"], rounds=6)
    printed = command("tax", "--rollouts", 8, "--gpus", 64, "--price", 2)
    assert "if a GPU hour costs 2 and a sandbox-hour on rented costs 0.5." in " ".join(printed.split())


def test_the_work_of_steps_and_of_the_verifier_can_come_from_two_backends(tax):
    store_episodes(make_run({}), "a", steps=[1], verify=5)
    store_episodes(make_run({}), "b", steps=[2], verify=3)
    notes = " ".join(tax(scenario="episode")["notes"])
    assert "own work is the commands’ shortest time, here on a and b" in notes


def test_an_empty_section_is_named(tax):
    make_run(["a"], ["warm"], rounds=1)
    with pytest.raises(InputError, match="no imported or uploaded result"):
        tax(section="elsewhere")
