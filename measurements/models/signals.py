from django.dispatch import Signal

runs_ended = Signal()
"""Sent with `runs`, of any origin, once they have their final status and their summaries."""
