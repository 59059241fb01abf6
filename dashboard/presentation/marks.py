"""The marks that go with a result wherever it appears, so that nobody takes it for more than it is."""

from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import NamedTuple

from dashboard.presentation.load_findings import load_findings
from measurements import units
from measurements.conditions import NO_WARM_UP, Treatment, misses_limit
from measurements.leaks import leak_note, sandboxes
from measurements.models import Participant, Run
from measurements.samples import PART_OF, Family, Origin, in_metric_order
from measurements.selection.result import Result, why_stopped
from measurements.statistics.ranking import fails_too_often
from measurements.statistics.steps import StepSummary
from measurements.summary import Summary

MOST_STEPS_NAMED = 3


class Mark(NamedTuple):
    text: str
    meaning: str
    is_caveat: bool = False
    in_charts: bool = True
    """A chart's label has room for few. The table under it has them all."""
    detail: str = ""
    """It follows the text in a terminal."""
    note: str = ""
    """What happened to this one result, as it reads after the backend's name and a colon."""


def _caveat(text: str, meaning: str, in_charts: bool = True) -> Mark:
    return Mark(str(text), meaning, is_caveat=True, in_charts=in_charts)


def _remark(text: str, meaning: str) -> Mark:
    return Mark(str(text), meaning, in_charts=False)


MARKS = {
    mark.text: mark
    for mark in (
        Mark("reference", "Our own small implementation of a published mechanism, not the vendor’s system."),
        Mark("capacity search", "It raised the load step by step to find the most that a backend can run."),
        Mark("real", "A real system, reached through its own interface."),
        _caveat("uploaded", "Measured elsewhere, and uploaded with an API token."),
        _caveat("imported", "Read from a file, not measured here."),
        _caveat("emulated CPU", "Its CPU was emulated, so it is far slower than on KVM."),
        _remark("own image", "It did not start from the run’s image."),
        _remark("limited link", "Images came over a link with a simulated limit."),
        _remark(
            Treatment.RESIDENT_SHELL, "Commands went to a shell kept in the sandbox, not through an API."
        ),
        _remark(Treatment.WRITES_IN_MEMORY, "The sandbox wrote its files to memory, not to a disk."),
        _remark(Treatment.SPARE_PROCESS, "Part of the sandbox was started in advance, and was not timed."),
        _remark(Treatment.TEARDOWN_ACKNOWLEDGED, "Teardown ends when the server accepts the request."),
        Mark(Treatment.THROUGH_HARBOR.value, "Times include Harbor’s own retries and image builds."),
        _remark(Treatment.USER_IGNORED, "Commands did not run as the image’s USER."),
        _remark(Treatment.NO_NETWORK, "The task ran without the network that Harbor would give it."),
        _caveat(Treatment.NO_ISOLATION, "Its sandboxes can see the host’s files or processes."),
        _remark("teardown unverified", "envtax could not check that all of its sandboxes were removed."),
        _remark("memory unverified", "envtax could not check every trial for processes killed for memory."),
        _remark("reward unverified", "envtax could not check that the verifier fails before any step."),
        _caveat(
            Treatment.LIMITS_NOT_APPLIED, "The sandbox did not have the CPUs and memory asked for.", False
        ),
        _remark("limits unverified", "envtax could not read its sandboxes’ CPU and memory limits."),
        _caveat("last check failed", "The backend failed its most recent check."),
        _caveat("client-limited", "envtax itself started trials late enough to affect the result."),
        _caveat("first use", "Its cache cannot be dropped, so cold trials used new images."),
        _caveat("drift", "It became over 20% slower or faster while it was measured."),
        _caveat("busy host", "Something else used over a fifth of the host’s CPU time."),
        _caveat("warm-up failed", "A warm-up failed, so the trial after it was not warm and is not timed."),
        _caveat("no warm-up", "Its suite has no warm-up, so its first trial may not have been warm."),
        _caveat("stopped early", "The backend kept timing out, or refused this scenario after some rounds."),
        _caveat("leaked sandboxes", "Some of its sandboxes could not be removed, and may still exist."),
        _caveat("sandboxes lost", "Some sandboxes stopped answering in the middle of a rollout."),
        _caveat("sandboxes reset", "Some sandboxes lost their files in the middle of a rollout."),
        _caveat("commands queue", "It runs one command at a time across all of its sandboxes."),
        _caveat("starts rate-limited", "It refused starts that came faster than a certain rate."),
        _caveat("backend full", "It refused starts once a certain number of sandboxes existed."),
        _caveat("no cold start", "It had too few rollouts for any to start cold at this share."),
        _caveat("short window", "It ran for less than two rollouts’ time, so seldom at full load."),
        _remark("sampled timings", "Its timings come from a random sample of its trials. Counts are exact."),
        _caveat("exit status differs", "A step’s exit status differed from that on other backends."),
        _caveat("partial run", "Its run did not finish, or has not finished yet."),
        _caveat("newer failure", "A later attempt failed. This is the last good result."),
    )
}


def marks_of(participant: Participant) -> list[Mark]:
    """Those that hold in every case. Reads `participant.run` and `participant.backend`."""
    run, facts = participant.run, participant.facts
    link = run.recorded_conditions.get("link", "")
    ran = bool(participant.recorded_facts) and not participant.problem
    applies = {
        "reference": participant.family == Family.REFERENCE,
        "real": participant.family == Family.REAL,
        "uploaded": run.origin == Origin.UPLOADED,
        "imported": run.origin == Origin.IMPORTED,
        "emulated CPU": facts.emulated_cpu,
        "own image": facts.own_image,
        "limited link": link not in ("", "unlimited") and not facts.own_image,
        **{treatment.value: ran for treatment in participant.treatments},
        Treatment.NO_ISOLATION.value: participant.lacks_isolation,
        "teardown unverified": ran and not (participant.teardown_verified or facts.has_unverified_teardowns),
        Treatment.LIMITS_NOT_APPLIED.value: Treatment.LIMITS_NOT_APPLIED in participant.treatments
        or misses_limit(facts.cpus_seen, run.recorded_conditions.get("cpus_asked"))
        or misses_limit(facts.memory_mb_seen, run.recorded_conditions.get("memory_mb_asked")),
        "limits unverified": ran
        and bool(run.recorded_conditions.get("cpus_asked"))
        and not (facts.cpus_seen or facts.memory_mb_seen),
    }
    marks = [MARKS[text] for text, holds in applies.items() if holds]
    for each in facts.unverified:
        trials = "1 trial" if each.trials == 1 else f"{each.trials:,} trials"
        marks.append(_noted(f"{each.check} unverified", f"{each.check} unverified in {trials}: {each.error}"))
    if count := facts.leaked_sandboxes:
        marks.append(_noted("leaked sandboxes", leak_note(facts))._replace(text=f"{sandboxes(count)} leaked"))
    if ran and (problem := participant.failed_check):
        marks.append(_noted("last check failed", f"it failed its last check: {problem}"))
    return [mark._replace(detail=link) if mark.text == "limited link" else mark for mark in marks]


def case_marks(result: Result) -> list[Mark]:
    """Those that hold for this case alone."""
    return list(_case_marks(result, result.summary)) if result.summary else []


def all_marks(result: Result) -> list[Mark]:
    return [*marks_of(result.participant), *case_marks(result)]


def failure_marks(result: Result) -> list[Mark]:
    """For where a figure stands without its count of failed trials."""
    if result.summary and fails_too_often(result.summary):
        return [failed_share(result.summary.failure_rate)]
    return []


def failed_share(rate: float) -> Mark:
    return _caveat(f"{units.percent(rate)} failed", "The share of its trials that failed.")


def mark_notes(marks: Iterable[Mark]) -> list[str]:
    return [mark.note for mark in marks if mark.note]


def grouped_notes(notes_by_name: Iterable[tuple[str, Iterable[str]]]) -> list[str]:
    """Each note once, after the names that it holds for."""
    names_by_note: dict[str, list[str]] = {}
    for name, notes in notes_by_name:
        for note in notes:
            names_by_note.setdefault(note, []).append(name)
    return [f"{', '.join(names)}: {note}" for note, names in names_by_note.items()]


def step_name(step: StepSummary) -> str:
    return f"step {step.number}" if step.number else "the verifier"


def exit_text(step: StepSummary) -> str:
    return " or ".join(map(str, step.exit_codes))


def _noted(text: str, note: str) -> Mark:
    return MARKS[text]._replace(note=note)


def _case_marks(result: Result, summary: Summary) -> Iterator[Mark]:
    if summary.client_limited:
        late = units.duration(summary.worst_late_p95_ms)
        yield _noted("client-limited", f"limited by our own client, which began trials {late} late at p95")
    if result.case.cache == "cold" and result.participant.facts.first_use:
        yield MARKS["first use"]
    if drifts := list(_drifts(result, summary)):
        yield _noted("drift", "; ".join(drifts))
    yield from starmap(_noted, load_findings(result, summary))
    if summary.busy_host:
        share = units.percent(summary.host_busy_share)
        yield _noted("busy host", f"the host was busy: {share} of its CPU time was in use between turns")
    if (count := summary.unwarmed_trials) and summary.failed < summary.trials:
        trials = "1 trial is" if count == 1 else f"{count:,} trials are"
        yield _noted("warm-up failed", f"{trials} not timed, as the warm-up failed: {summary.warm_up_error}")
    settings = result.run.recorded_conditions.get("scenario_settings") or {}
    if NO_WARM_UP.items() <= settings.get(result.case.scenario, {}).items():
        yield _noted("no warm-up", "there was no warm-up, so the first trial may not have been warm")
    if reason := why_stopped(result.participant, result.case):
        yield _noted("stopped early", reason)
    if odd := result.odd_steps:
        said = [f"{step_name(step)} exited with {exit_text(step)}" for step in odd[:MOST_STEPS_NAMED]]
        more = f", and {len(odd) - len(said)} more steps differ" if odd[len(said) :] else ""
        yield _noted("exit status differs", f"unlike on other backends, {', '.join(said)}{more}")
    if result.run.status != Run.Status.FINISHED:
        yield MARKS["partial run"]
    if failure := result.newer_failure:
        yield _noted("newer failure", f"in the newer run {failure.run}, {failure.why_none()}")


def _drifts(result: Result, summary: Summary) -> Iterator[str]:
    for metric in in_metric_order(summary.metrics):
        drift = summary.metrics[metric].drift
        if drift and drift.flagged and PART_OF.get(metric) not in summary.metrics:
            mates = [each.metrics[metric].drift for each in result.run_mates if metric in each.metrics]
            of_host = 2 * sum(map(drift.is_like, mates)) > len(mates)
            yield (
                f"{metric} drifted: the last third of the trials took {units.ratio(drift.ratio)} as long as "
                f"the first (95% interval {units.interval(drift.low, drift.high, units.ratio)})"
                + (", and the run’s other backends drifted alike, so the host did" if of_host else "")
            )
