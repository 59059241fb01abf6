"""Sees to it that a backend's sandboxes are removed, or else remembered, and that no clean-up hangs."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from random import sample
from threading import Timer
from typing import TypeVar

from measurements.recorded.conditions import Check
from measurements.recorded.leaks import sandboxes, some_of
from workers.drivers.contract import AnyDriver, DriverError, Unavailable
from workers.probes.backend.journal import Journal
from workers.probes.timing.causes import DeadlinePassed, cause_of
from workers.probes.timing.halt import Halt, Halted, untimed
from workers.probes.timing.trial import GRACE_SECONDS, POLL_SECONDS, Trial

T = TypeVar("T")

# Settling, dropping a cache or closing. Deleting a large unpacked image is the slowest.
HOUSEKEEPING_SECONDS = 120
# For a list or a removal. Some backends wait out a grace period of 10 s before they kill a sandbox.
PATIENCE_SECONDS = 20
REMOVALS_AT_ONCE = 32
QUIET_SECONDS = 2
REMEDY = "remove them yourself, or try again with envtax backend sweep"
STILL_LISTED = "still listed after teardown"


class Removal:
    """A sandbox that outlives its turn is not tried again until the end, so each turn's work is bounded."""

    def __init__(self, driver: AnyDriver, halt: Halt, tell: Callable[[str], object]) -> None:
        self.halt = halt
        self.journal = Journal(driver.site)
        self.can_list = False
        self.leaked: set[str] = set()
        """Those of this run that may well exist, and are not known to be gone."""
        self._driver = driver
        self._tell = tell
        self._hung = False
        """It let a call's time run out, so the rest of this clean-up waits only briefly."""
        self._given_up: set[str] = set()
        self._open_calls: list[Trial] = []
        self._cause = ""

    @contextmanager
    def watching(self, trials: list[Trial]) -> Iterator[None]:
        """Around a turn. Afterwards it verifies the teardowns, and fails those that left a sandbox."""
        self.note_coming([trial.name for trial in trials])
        try:
            yield
        finally:
            self.note_ended(trials)
        listed, why_unknown = self.verify({name for trial in trials for name in trial.requested}.__contains__)
        for trial in trials:
            if why_unknown:
                trial.unverified[Check.TEARDOWN] = why_unknown
            elif trial.requested & listed:
                trial.fail_afterwards(STILL_LISTED)

    def note_coming(self, names: list[str]) -> None:
        self.journal.add(names)
        self._hung = False

    def note_ended(self, trials: Sequence[Trial]) -> None:
        self._open_calls = [trial for trial in [*self._open_calls, *trials] if trial.may_get_sandbox]
        unremoved = {name for trial in trials for name in trial.alive}
        # These stay in the journal, and count only if a list shows them.
        self.leaked |= unremoved - {trial.name for trial in trials if trial.was_refused}
        self._given_up.update(*(trial.requested for trial in trials if trial.destroy_hung))
        self._note_gone({name for trial in trials for name in (trial.name, *trial.requested)} - unremoved)

    def verify(self, is_of_this_turn: Callable[[str], bool]) -> tuple[set[str], str]:
        """The turn's sandboxes that are still listed, or why that is unknown. Tries again to remove them."""
        try:
            listed = self._list()
        except Halted:
            raise
        except Exception as error:
            return set(), f"its sandboxes could not be listed: {cause_of(error)}"
        if listed is not None:
            staying = (listed & self._given_up) | self._remove(listed - self._given_up)
            self._given_up |= staying
            self._note_gone(self.leaked - staying)
            unexpected = set(filter(is_of_this_turn, staying - self.leaked))
            self.journal.add(unexpected)
            self.leaked |= unexpected
        if self.leaked and all(map(is_of_this_turn, self.leaked)):
            self._tell("a sandbox could not be removed; that will be tried again at the end")
        return set(filter(is_of_this_turn, listed or ())), ""

    def require_none_listed(self) -> None:
        """Before a run, since leftovers would burden every trial."""
        if (listed := self._list()) and (staying := self._remove(listed)):
            raise Unavailable(f"{self._failure(staying)}: {some_of(sorted(staying))}", REMEDY)

    def expect_no_answer_if_it_hung(self) -> None:
        """For a sweep that others wait for. One hung backend must not delay every run on its host."""
        self._hung = self.journal.last_sweep_hung

    def sweep_and_close(self, halt: Halt) -> str:
        """Leave nothing behind, unless `halt` is pulled. Returns what went wrong, or a blank."""
        seconds = PATIENCE_SECONDS if self.halt.pulled else HOUSEKEEPING_SECONDS
        self.halt = halt
        faults = []
        for step in (self.sweep, partial(self._close_driver, seconds)):
            try:
                step()
            except Halted:
                faults.append("its clean-up was cut short")
            except Exception as error:
                faults.append(cause_of(error))
        return "; ".join(dict.fromkeys(faults))

    def sweep(self) -> None:
        """Destroy this backend's leftovers, and only those. Raises if any stay."""
        try:
            self._sweep()
        except Exception:
            self.journal.note_sweep(self._hung)
            raise
        self.journal.note_sweep(hung=False)

    def _sweep(self) -> None:
        self._end_open_calls()
        known = set(self.journal.names())
        try:
            with self._waiting_for("its list of sandboxes"):
                listed = self._list()
        except Halted:
            raise
        except Exception:
            self._note_gone(known - self._destroy(known))
            raise
        staying = self._remove(known if listed is None else listed)
        self._note_gone(known - staying)
        if staying:
            self.journal.add(staying - known)
            raise DriverError(self._failure(staying))

    def _close_driver(self, seconds: float) -> None:
        if self.halt.pulled:  # or the programs that it started would outlive us
            return untimed(self._driver.close, Halt(), GRACE_SECONDS)
        with self._waiting_for(f"it to shut down, up to {seconds} s"):
            return self._patiently(self._driver.close, seconds)

    def _patiently(self, call: Callable[[], T], seconds: float) -> T:
        try:
            return untimed(call, self.halt, GRACE_SECONDS if self._hung else seconds)
        except DeadlinePassed:
            self._hung = True
            raise

    @contextmanager
    def _waiting_for(self, what: str) -> Iterator[None]:
        """Says so if it takes long. Only while no timer runs."""
        notice = Timer(QUIET_SECONDS, self._tell, [f"waiting for {what}"])
        notice.start()
        try:
            yield
        finally:
            notice.cancel()
            notice.join()

    def _end_open_calls(self) -> None:
        """A create call that was left behind may still deliver its sandbox. Destroying it ends the call."""
        trials = [trial for trial in self._open_calls if trial.may_get_sandbox]
        self._open_calls = []
        self._destroy({name for trial in trials for name in trial.requested})
        give_up_at = time.monotonic() + (0 if self._hung else GRACE_SECONDS)
        while any(trial.may_get_sandbox for trial in trials) and time.monotonic() < give_up_at:
            time.sleep(POLL_SECONDS)

    def _note_gone(self, names: set[str]) -> None:
        self.leaked -= names
        self.journal.remove(names - {name for trial in self._open_calls for name in trial.requested})

    def _list(self) -> set[str] | None:
        names = self._patiently(self._driver.leftovers, PATIENCE_SECONDS)
        self.can_list = names is not None
        return (
            None if names is None else {name for name in names if name.startswith(self._driver.site.prefix)}
        )

    def _remove(self, names: set[str]) -> set[str]:
        """Returns those that stay. Where there is a list, it decides."""
        staying = self._destroy(names)
        if names and self.can_list:
            staying = names
            with suppress(Exception):  # with no list, none is known to be gone
                staying = names & (self._list() or set())
        if self.halt.pulled:
            raise Halted
        return staying

    def _destroy(self, names: Collection[str]) -> set[str]:
        """Side by side, for as long as some succeed. Returns those that failed or were not tried."""
        if not names:
            return set()
        seconds = GRACE_SECONDS if self._hung else PATIENCE_SECONDS
        succeeded_at = time.monotonic()
        staying = set(names)

        def destroy(name: str) -> None:
            nonlocal succeeded_at
            if self.halt.pulled or time.monotonic() - succeeded_at >= seconds:
                return
            try:
                self._patiently(partial(self._driver.destroy, name), seconds)
            except Exception as error:
                self._cause = cause_of(error)
            else:
                staying.remove(name)
                succeeded_at = time.monotonic()

        what = f"the removal of {sandboxes(len(names))}, up to {seconds} s for each"
        with self._waiting_for(what), ThreadPoolExecutor(REMOVALS_AT_ONCE) as threads:
            # Shuffled, so that a few that always hang cannot shield the rest for ever.
            threads.map(destroy, sample(sorted(names), len(names)))
        return staying

    def _failure(self, staying: set[str]) -> str:
        return f"{sandboxes(len(staying))} could not be removed ({self._cause or 'still listed afterwards'})"
