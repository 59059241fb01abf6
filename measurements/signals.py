from django.dispatch import Signal

run_ended = Signal()
"""Sent with `run` once a run of any origin has its final status and its summaries."""
