"""Keeps the released command `python -m workers.lab.microvm.kernel` working."""
