"""The programs that took the most time, and the costliest commands of each."""

from collections import Counter
from heapq import nlargest

from measurements.jobs.programs import program_of, without_preamble
from measurements.statistics.summary_part import SummaryPart

# Past this, the half that took the least time so far counts only for its programs.
MOST_COMMANDS = 200_000
LONGEST_COMMAND_SHOWN = 200
MOST_PROGRAMS_SHOWN, MOST_OF_A_PROGRAM = 6, 2


class SlowProgram(SummaryPart):
    program: str
    runs: int
    seconds: float
    """Commands that overlap each count in full."""


class SlowCommand(SlowProgram):
    command: str


class CommandTally:
    def __init__(self) -> None:
        self._commands: dict[str, tuple[float, int]] = {}
        self._forgotten = _Sums()

    def add(self, command: str, seconds: float) -> None:
        if len(command) > LONGEST_COMMAND_SHOWN:
            command = _shortened(without_preamble(command))
        so_far, runs = self._commands.get(command, (0, 0))
        self._commands[command] = (so_far + seconds, runs + 1)
        if len(self._commands) > MOST_COMMANDS:
            kept = dict(nlargest(MOST_COMMANDS // 2, self._commands.items(), key=lambda item: item[1]))
            for each in self._commands.keys() - kept.keys():
                self._forgotten.add(program_of(each), *self._commands[each])
            self._commands = kept

    def slowest(self) -> tuple[list[SlowProgram], list[SlowCommand]]:
        """The commands are in the order of their programs."""
        totals, names = _Sums(), list(map(program_of, self._commands))
        for name, seconds in self._forgotten.seconds.items():
            totals.add(name, seconds, self._forgotten.runs[name])
        for name, figures in zip(names, self._commands.values(), strict=True):
            totals.add(name, *figures)
        programs = [
            SlowProgram(program=name, runs=runs, seconds=seconds)
            for name, runs, seconds in totals.largest(MOST_PROGRAMS_SHOWN)
        ]
        by_program = {each.program: _Sums() for each in programs}
        for name, (command, figures) in zip(names, self._commands.items(), strict=True):
            if name in by_program:
                by_program[name].add(without_preamble(command), *figures)
        return programs, [
            SlowCommand(program=name, command=command, runs=runs, seconds=seconds)
            for name, sums in by_program.items()
            for command, runs, seconds in sums.largest(MOST_OF_A_PROGRAM)
        ]


class _Sums:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}
        self.runs = Counter[str]()

    def add(self, name: str, seconds: float, runs: int) -> None:
        self.seconds[name] = self.seconds.get(name, 0) + seconds
        self.runs[name] += runs

    def largest(self, count: int) -> list[tuple[str, int, float]]:
        names = nlargest(count, self.seconds, key=self.seconds.__getitem__)
        return [(name, self.runs[name], self.seconds[name]) for name in names]


def _shortened(command: str) -> str:
    """Long commands often differ only at their ends."""
    half = LONGEST_COMMAND_SHOWN // 2
    return command if len(command) <= LONGEST_COMMAND_SHOWN else f"{command[:half]}…{command[1 - half :]}"
