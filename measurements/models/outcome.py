from django.db import models


class Outcome(models.IntegerChoices):
    """Of a series' trials, from the worst to the best. A run's is the best of its series'."""

    NO_TRIALS = 0
    FAILED = 1, "every trial failed"
    SUCCEEDED = 2, "a trial succeeded"
