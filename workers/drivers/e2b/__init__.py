"""The `e2b` driver.

Each timed operation is one request, in `api.py`, `envd.py` or `files.py`. Where servers differ, it follows
the source of AgentENV, E2B and CubeSandbox: tests/support/e2b_dialects.py names the commits and files.
None of those has POST /v2/sandboxes, for which it follows E2B's Python SDK 2.68.
"""
