import pytest

from tests.support.probing import probe, process_driver
from workers.drivers.contract import DriverError, ExecResult
from workers.drivers.process import ProcessDriver
from workers.probes.events import NotSupported

SIGKILL = "the command was killed by signal 9 (SIGKILL, status 137)"
OUT_OF_MEMORY = "out of memory: a process was killed"


def episode(tmp_path, driver=ProcessDriver, **settings):
    return probe(process_driver(tmp_path, driver), {"episode": {"rounds": 1, "caches": ["warm"], **settings}})


def one_step(tmp_path, step, **settings):
    return episode(tmp_path, steps=[step], verifier="true", reward="any", **settings)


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


def test_a_verifier_that_could_not_be_tried_untouched_leaves_the_reward_unverified(tmp_path):
    outcome = episode(tmp_path, steps=[": > done"], verifier="[ -e done ] || exit 127")
    assert (outcome.errors, [each.check for each in outcome.facts.unverified]) == (set(), ["reward"])


def test_any_reward_may_be_accepted(tmp_path):
    [verify] = episode(tmp_path, steps=["true"], verifier="false", reward="any").samples("verify")
    assert (verify.reward, verify.error) == (0, "")


def test_the_standard_episode_needs_the_standard_image(tmp_path):
    [told] = episode(tmp_path).of_kind(NotSupported)
    assert "requires the standard image" in told.reason


def test_each_commands_exit_status_is_kept(tmp_path):
    steps = ["exit 3", "sh -c 'kill -PIPE $$'", "exit 128", "exit 160"]
    outcome = episode(tmp_path, steps=steps, verifier="false", reward=0)
    assert not outcome.errors
    assert [sample.exit_code for sample in outcome.samples()] == [None, 0, 3, 141, 128, 160, 1, None]


@pytest.mark.parametrize(
    ("step", "status", "cause"),
    [
        ("kill -9 $$", 137, SIGKILL),
        ("sh -c 'kill -9 $$'", 137, SIGKILL),
        ("sh -c 'kill -TERM $$'", 143, "the command was killed by signal 15 (SIGTERM, status 143)"),
        ("exit 129", 129, "the command was killed by signal 1 (SIGHUP, status 129)"),
        ("exit 159", 159, "the command was killed by signal 31 (SIGSYS, status 159)"),
        ("no-such-program", 127, "a program was missing or could not be run (status 127)"),
    ],
)
def test_a_step_that_was_killed_or_not_run_fails_unless_its_status_is_allowed(tmp_path, step, status, cause):
    last = one_step(tmp_path, step, allowed_exit_codes=[139]).samples()[-1]
    assert (last.metric, last.status, last.exit_code, last.error) == ("step", "failed", status, cause)

    allowed = one_step(tmp_path, step, allowed_exit_codes=[status])
    assert (allowed.errors, allowed.samples("step")[0].exit_code) == (set(), status)


def test_a_killed_verifier_fails_and_gives_no_reward(tmp_path):
    [verify] = episode(tmp_path, steps=["true"], verifier="kill -9 $$", reward="any").samples("verify")
    assert (verify.error, verify.reward) == (SIGKILL, None)


def test_a_verifier_may_crash_until_the_steps_have_fixed_it(tmp_path):
    assert not episode(tmp_path, steps=[": > fixed"], verifier="[ -e fixed ] || kill -9 $$").errors


@pytest.mark.parametrize(
    ("code", "stored", "errors"), [(-9, 137, {SIGKILL}), (2**40, None, set()), (None, None, set())]
)
def test_a_status_that_no_shell_gives_is_made_fit_to_store(tmp_path, code, stored, errors):
    class PlugIn(ProcessDriver):
        def exec(self, name, command):
            result = super().exec(name, command)
            return ExecResult(code, result.output) if "the-step" in command else result

    outcome = one_step(tmp_path, ": the-step", driver=PlugIn)
    assert (outcome.samples("step")[0].exit_code, outcome.errors) == (stored, errors)


def test_an_allowed_signal_does_not_excuse_a_dead_sandbox(tmp_path):
    class Dying(ProcessDriver):
        def exec(self, name, command):
            dead = (self.site.folder / name / "dead").exists()
            return ExecResult(137, b"") if dead else super().exec(name, command)

    [step] = one_step(tmp_path, ": > dead; exit 137", driver=Dying, allowed_exit_codes=[137]).samples("step")
    assert step.error == f"the sandbox did not answer after a killed command: {SIGKILL}"


class ShortOfMemory(ProcessDriver):
    def memory_kills(self, name):
        return int((self.site.folder / name / "killed").exists())


@pytest.mark.parametrize(
    ("status", "allowed", "cause"),
    [(0, [], OUT_OF_MEMORY), (137, [137], OUT_OF_MEMORY), (137, [], f"{OUT_OF_MEMORY}; {SIGKILL}")],
)
def test_a_kill_for_memory_fails_its_step_whatever_the_status(tmp_path, status, allowed, cause):
    steps = ["true", f": > killed; exit {status}", "true"]
    outcome = episode(tmp_path, ShortOfMemory, steps=steps, verifier="false", allowed_exit_codes=allowed)
    assert [(each.exit_code, each.error) for each in outcome.samples("step")] == [(0, ""), (status, cause)]


def test_a_count_of_kills_that_cannot_be_read_fails_nothing(tmp_path):
    class Blind(ProcessDriver):
        def memory_kills(self, name):
            raise DriverError("no such cgroup")

    outcome = one_step(tmp_path, "true", driver=Blind)
    assert not outcome.errors
    assert [(each.check, each.error) for each in outcome.facts.unverified] == [("memory", "no such cgroup")]


def test_a_step_that_hangs_is_a_timeout(tmp_path):
    [step] = one_step(tmp_path, "sleep 600", driver=ShortOfMemory, deadline_seconds=1).samples("step")
    assert (step.status, step.exit_code) == ("timeout", None)
