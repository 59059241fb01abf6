"""`cold`: one sandbox at a time, after the backend's cache of the image is dropped."""

from workers.probes.scenarios.base import Scenario

# Its case is cold, and the cache is dropped before a turn in any such case.
SCENARIO = Scenario
