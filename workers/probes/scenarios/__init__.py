"""One module for each row of `measurements.scenarios.KINDS`, under its name.

Each holds the scenario's settings and says what a backend does in its turn. It names its class `SCENARIO`.
"""
