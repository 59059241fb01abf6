from measurements.models import profile, schedule
from measurements.models.allowance import Allowance
from measurements.models.backend import Backend
from measurements.models.results import Participant, Series, StoredSample
from measurements.models.run import Run
from measurements.models.submission import Submission
from measurements.models.token import Token
from measurements.models.worker import Worker

__all__ = [
    "Allowance",
    "Backend",
    "Participant",
    "Run",
    "Series",
    "StoredSample",
    "Submission",
    "Token",
    "Worker",
    "profile",
    "schedule",
]
