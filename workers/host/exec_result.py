"""What a command gave back. Drivers import these from the contract."""

from dataclasses import dataclass

OUTPUT_LIMIT = 64 * 1024
"""A driver keeps only the last this many bytes of a command's output, where the probe's proof is."""

SIGNAL_BASE = 128
"""A shell reports a command that signal N ended as this plus N."""


@dataclass(frozen=True, slots=True)
class ExecResult:
    exit_code: int
    """Never negative: `subprocess`'s -N for a signal becomes a shell's 128 + N."""
    output: bytes
    """Standard output and standard error together."""

    def __post_init__(self) -> None:
        if isinstance(self.exit_code, int) and self.exit_code < 0:
            object.__setattr__(self, "exit_code", SIGNAL_BASE - self.exit_code)
