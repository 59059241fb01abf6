"""Queues, claims and stores runs. With the tasks, the only part of `workers` that knows Django."""
