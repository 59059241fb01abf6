"""The stopwatch, scenarios, suites and host facts."""
