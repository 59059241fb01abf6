"""Turns a job into the request for a run that replays it."""
