"""The `envtax` program: our commands, and behind them Django's own."""

from dashboard.management.terminal.loading import exit_at_ctrl_c


def main() -> None:
    with exit_at_ctrl_c():
        from dashboard.management.dispatch import run_command_line
    run_command_line()
