"""Backends that cost nothing, or nothing but known delays, so that whatever else is read is ours."""

import re
import time

from workers.drivers.contract import Driver, ExecResult, Options

_PRODUCT = re.compile(r"\$\(\((\d+) \* (\d+)")
_STATE = re.compile(r"echo (\d+) >")


class Delays(Options):
    create_seconds: float = 0
    exec_seconds: float = 0
    destroy_seconds: float = 0


class DelayingDriver(Driver[Delays]):
    """Answers the probe's commands without a shell."""

    options_type = Delays
    _states: dict[str, int] = {}

    def create(self, name: str) -> None:
        _wait(self.options.create_seconds)

    def exec(self, name: str, command: str) -> ExecResult:
        _wait(self.options.exec_seconds)
        if state := _STATE.match(command):
            self._states[name] = int(state[1])
        if not (factors := _PRODUCT.search(command)):
            return ExecResult(0, b"fresh")
        product = int(factors[1]) * int(factors[2])
        return ExecResult(0, b"%d %d" % (product, product + self._states.get(name, 0)))

    def destroy(self, name: str) -> None:
        _wait(self.options.destroy_seconds)
        self._states.pop(name, None)


def _wait(seconds: float) -> None:
    if seconds:
        time.sleep(seconds)
