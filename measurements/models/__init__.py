from measurements.models import profile, schedule
from measurements.models.backend import Backend
from measurements.models.results import Participant, Series, StoredSample
from measurements.models.run import Run
from measurements.models.worker import Worker

__all__ = ["Backend", "Participant", "Run", "Series", "StoredSample", "Worker", "profile", "schedule"]
