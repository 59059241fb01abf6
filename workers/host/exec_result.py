"""What a command gave back. Drivers import these from the contract."""

from dataclasses import dataclass

OUTPUT_LIMIT = 64 * 1024
"""A driver keeps only the last this many bytes of a command's output, where the probe's proof is."""


@dataclass(frozen=True, slots=True)
class ExecResult:
    exit_code: int
    output: bytes
    """Standard output and standard error together."""
