"""Looks for what would silently change a reward, on a backend that keeps the driver contract.

Each check returns a remark on a pass, fails its trial to give a warning, or raises `Unsupported`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from measurements.recorded.check_results import ISOLATION, CheckOutcome
from measurements.recorded.conditions import misses_limit
from workers.drivers.contract import OUTPUT_LIMIT, Ability, DriverError, Unsupported, User
from workers.images.library import Library
from workers.probes.backend.probed import ProbedBackend
from workers.probes.backend.survey import runs_as
from workers.probes.checks.queueing import SANDBOXES, commands_take_turns
from workers.probes.events import ConformanceFinding
from workers.probes.timing.causes import cause_of
from workers.probes.timing.halt import Halted
from workers.probes.timing.proof import Proof, fresh_number, write_state
from workers.probes.timing.transfers import LINE_BYTES, download_files, fresh_lines, holds_lines, upload_files
from workers.probes.timing.trial import Trial

# It leaves room for a few words of a tool's own.
OUTPUT_BYTES = OUTPUT_LIMIT - 500
FILE_BYTES = 2_000_000
# Enough for a backend that recycles a sandbox as soon as it is idle. `rollouts` finds slower losses.
IDLE_SECONDS = 3
NOBODY = User("65534:65534", 65534, 65534, (65534,))

RiskCheck = Callable[[ProbedBackend, Trial], Awaitable[str]]


def find_reward_risks(backend: ProbedBackend, deadline_seconds: float) -> Iterator[ConformanceFinding]:
    yield from _in_few_sandboxes(backend, deadline_seconds)
    # The last leaves another image prepared.
    for name, check in {"parallel-commands": _parallel_commands, "user": _user}.items():
        try:
            yield ConformanceFinding(name, "passed", check(backend, deadline_seconds))
        except Halted:
            raise
        except Unsupported as refusal:
            yield ConformanceFinding(name, "not supported", str(refusal))
        except Exception as error:
            yield ConformanceFinding(name, "warning", cause_of(error))


def _in_few_sandboxes(backend: ProbedBackend, deadline_seconds: float) -> list[ConformanceFinding]:
    """A sandbox may be slow or billed, so a new one is started only after a warning."""
    checks = list(_IN_A_SANDBOX.items())
    found: list[ConformanceFinding] = []

    async def script(trial: Trial) -> None:
        await trial.start()
        for name, check in checks[len(found) :]:
            try:
                found.append(ConformanceFinding(name, "passed", await check(backend, trial)))
            except Unsupported as refusal:
                found.append(ConformanceFinding(name, "not supported", str(refusal)))

    while len(found) < len(checks):
        [trial] = backend.run_trials(script, deadline_seconds)
        if len(found) < len(checks):
            name = checks[len(found)][0]
            # Only what was seen may mark a backend "no isolation".
            is_unknown = name == ISOLATION and not (backend.surveyed and backend.surveyed.sees_host)
            outcome: CheckOutcome = "not supported" if is_unknown else "warning"
            found.append(ConformanceFinding(name, outcome, trial.fault))
    return found


async def _isolation(backend: ProbedBackend, trial: Trial) -> str:
    if seen := (await backend.survey(trial)).sees_host:
        trial.fail(f"a sandbox can see this host's {' and '.join(seen)}")
    if backend.facts.remote:
        return "this checks isolation from this host only, not from the remote host that runs the sandbox"
    return ""


async def _limits(backend: ProbedBackend, trial: Trial) -> str:
    shown, site, facts = (await backend.survey(trial)).cpus_shown, backend.driver.site, backend.facts
    sizes = {"CPUs": (facts.cpus_seen, site.cpus), "MiB of memory": (facts.memory_mb_seen, site.memory_mb)}
    if missed := [
        f"{seen:g} {unit}, not the {asked:g} asked for"
        for unit, (seen, asked) in sizes.items()
        if misses_limit(seen, asked)
    ]:
        trial.fail(f"a sandbox has {', and '.join(missed)}")
    if not (facts.cpus_seen or facts.memory_mb_seen):
        raise Unsupported("a sandbox's CPUs and memory could not be read")
    if shown and misses_limit(shown, max(1, site.cpus)):
        return f"programs see {shown} CPUs although the limit is {site.cpus:g}, and may start as many workers"
    return ""


async def _whole_output(backend: ProbedBackend, trial: Trial) -> str:
    lines = fresh_lines(OUTPUT_BYTES)
    loop = f"i={lines.start}; while [ $i -lt {lines.stop} ]; do echo $i; i=$((i + 1)); done"
    output = (await trial.ask(loop, "a command with long output failed")).output
    if not holds_lines(output, lines):
        sent = len(lines) * LINE_BYTES
        came = f"only {len(output):,} arrived" if len(output) < sent else "they arrived changed"
        trial.fail(f"a command printed {sent:,} bytes, and {came}")
    return ""


async def _file_transfer(backend: ProbedBackend, trial: Trial) -> str:
    if reason := backend.lacks(Ability.UPLOAD):
        raise Unsupported(reason)
    await upload_files(trial, "upload", FILE_BYTES)
    await backend.exercise(Ability.DOWNLOAD, partial(download_files, trial, "download", FILE_BYTES))
    return "it supports upload only" if backend.lacks(Ability.DOWNLOAD) else ""


async def _keeps_state(backend: ProbedBackend, trial: Trial) -> str:
    proof = Proof.of_state(state := fresh_number())
    await trial.ask(write_state(state), "a file could not be written")
    await asyncio.sleep(IDLE_SECONDS)
    if proof.fault(
        await trial.ask(proof.command, f"a sandbox did not answer after {IDLE_SECONDS} s of idling")
    ):
        trial.fail(f"a file was gone after {IDLE_SECONDS} s of idling")
    return ""


def _parallel_commands(backend: ProbedBackend, deadline_seconds: float) -> str:
    takes_turns = commands_take_turns(backend, SANDBOXES, deadline_seconds)
    if takes_turns is None:
        raise Unsupported(f"{SANDBOXES} sandboxes could not be started together and run `sleep`")
    if takes_turns:
        raise DriverError("it runs one command at a time across all of its sandboxes")
    return ""


def _user(backend: ProbedBackend, deadline_seconds: float) -> str:
    if not (backend.driver.uses_store and backend.image):
        raise Unsupported("it starts from its own image, whose USER envtax does not know")
    if not (user := backend.image.user):
        backend.prepare(Library(backend.driver.site.library).with_user(backend.image, user := NOBODY))

    async def script(trial: Trial) -> None:
        await trial.start()
        if not await runs_as(trial, user.uid):
            trial.fail(f"commands did not run as the image's USER, {user.name}")

    [trial] = backend.run_trials(script, deadline_seconds)
    if trial.fault:
        raise DriverError(trial.fault)
    return ""


_IN_A_SANDBOX: dict[str, RiskCheck] = {
    ISOLATION: _isolation,
    "limits": _limits,
    "whole-output": _whole_output,
    "file-transfer": _file_transfer,
    "keeps-state": _keeps_state,
}
