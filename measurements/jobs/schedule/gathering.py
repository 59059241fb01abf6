"""Makes a job's columns from its rollouts, one at a time."""

from array import array
from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np

from measurements.jobs.programs import program_of
from measurements.jobs.rollout import PHASES, Rollout, Span, Training
from measurements.jobs.schedule.columns import NO_LABEL, Exit, JobColumns

# So many show how times grow with load as well as all would.
SAMPLED_ROLLOUTS = 2000
# A model can invent any number of names. Later ones count as a command with no text.
MOST_PROGRAMS = 5000
# What `timeout` returns for a command that it stopped.
TIMEOUT_STATUS = 124

_SAMPLED = {phase: list(PHASES).index(phase) for phase in ("model", "exec")}
_FIGURES = ("started", "queued", "lead", "iterations", "groups", "rewards", "turns", "commands", "failed")


class Gathering:
    def __init__(self) -> None:
        self._keys: list[str] = []
        self._figures: list[tuple[float | None, ...]] = []
        self._timed: list[int] = []
        self._commands, self._spans = array("f"), array("d")
        self._iterations: dict[str, int] = {"": NO_LABEL}
        self._groups: dict[Hashable, int] = {}
        self._programs: dict[str, int] = {"": 0}

    def add(self, rollout: Rollout, seconds: Mapping[str, float], commands: list[Span]) -> None:
        row = len(self._keys)
        iteration = self._iterations.setdefault(rollout.iteration, len(self._iterations) - 1)
        group = self._groups.setdefault(rollout.group or rollout.task or row, len(self._groups))
        self._keys.append(rollout.key)
        self._figures.append(
            (
                *(rollout.started, rollout.queued, _lead(rollout) if "startup" in seconds else 0),
                *(iteration, group, rollout.reward, rollout.turns, len(commands), bool(rollout.failure)),
                *map(seconds.get, PHASES),
            )
        )
        self._add_commands(commands)
        if row < SAMPLED_ROLLOUTS:
            self._sample(row, rollout)

    def _add_commands(self, commands: list[Span]) -> None:
        timed, programs = 0, self._programs
        for span in commands:
            if (length := span.length or span.seconds) is None:
                continue
            if (program := programs.get(name := program_of(span.command))) is None:
                program = programs.setdefault(name, len(programs)) if len(programs) < MOST_PROGRAMS else 0
            self._commands.extend((length, span.seconds or 0, _exit_of(span), program))
            timed += 1
        self._timed.append(timed)

    def _sample(self, row: int, rollout: Rollout) -> None:
        offset, counts = 0.0, Counter[str]()
        for span in rollout.spans:
            if span.seconds and span.phase in _SAMPLED:
                self._spans.extend((row, _SAMPLED[span.phase], counts[span.phase], offset, span.seconds))
                counts[span.phase] += 1
            offset += span.seconds or 0

    def columns(self, training: Training) -> JobColumns:
        figures = np.array(self._figures, float).reshape(-1, len(_FIGURES) + len(PHASES)).T.copy()
        named = dict(zip(_FIGURES, figures, strict=False))
        lengths, seconds, exits, programs = np.frombuffer(self._commands, np.float32).reshape(-1, 4).T
        names = list(self._iterations)[1:]
        return JobColumns(
            keys=np.array(self._keys, np.bytes_),
            **{name: named[name] for name in ("started", "queued", "lead", "rewards", "turns", "commands")},
            phases=figures[len(_FIGURES) :],
            iterations=named["iterations"].astype(np.int64),
            groups=named["groups"].astype(np.int64),
            failed=named["failed"].astype(bool),
            iteration_names=np.array(names, np.str_),
            training=np.array([training.get(name, (None, None)) for name in names], float).reshape(-1, 2),
            timed_commands=np.array(self._timed, np.int64),
            command_lengths=lengths.copy(),
            command_seconds=seconds.copy(),
            command_exits=exits.astype(np.int8),
            command_programs=programs.astype(np.int16),
            programs=np.array(list(self._programs), np.str_),
            sampled_spans=np.array(self._spans).reshape(-1, 5),
        )


def _lead(rollout: Rollout) -> float:
    lead = 0.0
    for span in rollout.spans:
        if span.phase == "startup":
            break
        lead += span.seconds or 0
    return lead


def _exit_of(command: Span) -> Exit:
    if command.timed_out or command.exit_code == TIMEOUT_STATUS:
        return Exit.TIMED_OUT
    if command.exit_code is None:
        return Exit.NOT_RECORDED
    return Exit.FAILED if command.exit_code else Exit.SUCCEEDED
