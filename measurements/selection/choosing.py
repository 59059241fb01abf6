"""Where the answer comes from: the run that was named, or else a section of the board."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial

from measurements.errors import InputError
from measurements.models import Participant, Run, Series
from measurements.samples import Section
from measurements.selection.board import Board, board_of, pinned_runs
from measurements.selection.cases import OF_A_REPLAY, NoSuchCase, fitting_cases
from measurements.selection.results import BackendResults, Results
from measurements.selection.runs import participants_in, results_of_run


@dataclass(frozen=True)
class ResultSource:
    """What a user said about where results come from. With nothing said, it is the board as it stands."""

    run: str | None = None
    """An ID, or its start."""
    board: str | None = None
    """From `pin_of`."""
    section: str | None = None

    def __post_init__(self) -> None:
        if self.section not in (None, *Section):
            raise InputError(f"the section is {' or '.join(Section)}, not {self.section!r}")
        if self.run is not None and (self.board is not None or self.section):
            raise InputError("choose a run or a part of the board, not both")


def choose_results(source: ResultSource, names: Sequence[str] = (), scenario: str | None = None) -> Results:
    """For commands and the API: an unknown name, or nothing at all to show, is an InputError."""
    names = list(dict.fromkeys(names))
    if source.run is not None:
        return results_of_run(Run.objects.by_prefix(source.run), names)
    results = board_results(source, names, scenario)
    for name in names:
        if name not in results.all_names:
            where = " of that board" if source.board or source.section else ""
            raise InputError(f"no run{where} has a backend named {name!r}")
    if not results.backends and source.section == Section.ELSEWHERE:
        raise InputError("no imported or uploaded result was found")
    if not results.backends:
        if Series.objects.filter(OF_A_REPLAY).exists():
            raise InputError("only replays have been measured; name a replay’s run, or run `envtax measure`")
        raise InputError("no run has finished yet; start one with `envtax measure`")
    return results


@contextmanager
def hinting_at_elsewhere(
    source: ResultSource, names: Sequence[str], spelled: Callable[[str], str]
) -> Iterator[None]:
    """Where a case was not measured here, says so if imported or uploaded results have it."""
    try:
        yield
    except NoSuchCase as error:
        if source == ResultSource():
            others = board_results(ResultSource(section=Section.ELSEWHERE), names)
            with suppress(NoSuchCase):
                fitting_cases(others.measured_cases, error.selection)
                hint = f"imported or uploaded results have it, with {spelled('section')} {Section.ELSEWHERE}"
                raise InputError(f"{error}; {hint}") from None
        raise


def board_results(source: ResultSource, names: Sequence[str] = (), scenario: str | None = None) -> Results:
    """Results from elsewhere are the default only where nothing measured here holds what was asked for."""
    pinned = None if source.board is None else pinned_runs(source.board)
    boards = cache(partial(board_of, pinned=pinned, named=names))
    sections = [Section(source.section)] if source.section else list(Section)
    section = next((each for each in sections if _holds(boards(each), names, scenario)), sections[0])
    board = dict(boards(section))
    for name in names:
        if not _holds(board, [name]):
            found = next((each[name] for each in map(boards, sections) if _holds(each, [name])), None)
            if found := found or board.get(name) or _never_measured(name, source):
                board[name] = found
    return Results(list(board.values()), names)


def _holds(board: Board, names: Sequence[str], scenario: str | None = None) -> bool:
    """Whether it has trials of all these backends, or where none is named, any trial of the scenario."""

    def has_trials(backend: BackendResults, of: str | None = None) -> bool:
        return any(backend.has_trials(case) and of in (None, case.scenario) for case in backend.series)

    if names:
        return all(name in board and has_trials(board[name]) for name in names)
    return any(has_trials(backend, scenario) for backend in board.values())


def _never_measured(name: str, source: ResultSource) -> BackendResults | None:
    """Its run may have only just begun, or may have ended before its turn."""
    participants = Participant.objects.filter(name=name)
    if source.section or not (newest := participants.newest_first().values_list("pk", flat=True).first()):
        return None
    return BackendResults(name, participants_in(participants.filter(pk=newest))[newest])
