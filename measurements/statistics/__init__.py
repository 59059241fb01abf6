"""Medians with their intervals, comparisons and ranks. docs/statistics.md defines each."""
