import pytest

from tests.support.probing import probe, process_driver
from workers.probes.events import NotSupported


def episode(tmp_path, **settings):
    return probe(process_driver(tmp_path), {"episode": {"rounds": 1, "caches": ["warm"], **settings}})


def test_a_users_episode_times_each_step_and_keeps_the_reward(tmp_path):
    steps = ["grep -q fixed answer # fails, as an agent's first try may", "printf fixed > answer; exit 0"]
    outcome = episode(tmp_path, steps=steps, verifier="grep -q fixed answer")
    assert not outcome.errors
    assert [(sample.metric, sample.reward) for sample in outcome.samples()] == [
        *[("create", None), ("startup", None), ("step", None), ("step", None)],
        *[("verify", 1), ("teardown", None)],
    ]


@pytest.mark.parametrize(
    ("step", "verifier", "cause"),
    [
        ("true", "false", "the verifier gave a reward of 0, not 1"),
        ("true", "true", "the verifier gives a reward of 1 before any step, so it proves nothing"),
        (
            ": > done",
            "[ -e done ] || exit 127",
            "the verifier could not be run on an untouched sandbox, so it proves nothing",
        ),
        ("no-such-program", "false", "a program was missing or could not be run (status 127)"),
        (
            "echo 'unclosed",
            "false",
            "wrong output: the command did not print the value that it had to compute",
        ),
    ],
)
def test_an_unsound_episode_fails(tmp_path, step, verifier, cause):
    assert episode(tmp_path, steps=[step], verifier=verifier).errors == {cause}


def test_any_reward_may_be_accepted(tmp_path):
    [verify] = episode(tmp_path, steps=["true"], verifier="false", reward="any").samples("verify")
    assert (verify.reward, verify.error) == (0, "")


def test_the_standard_episode_needs_the_standard_image(tmp_path):
    [told] = episode(tmp_path).of_kind(NotSupported)
    assert "needs the standard image" in told.reason
