"""Fills in what earlier releases did not record of a backend: once, in the upgrade or as a run arrives."""

from collections.abc import Mapping

from measurements.recorded.conditions import BackendFacts, Treatment
from measurements.recorded.isolation import Isolation, isolation_of_runtime

_IN_NAMESPACES = (Treatment.RESIDENT_SHELL, Treatment.WRITES_IN_MEMORY)
# Format 1 recorded none. By driver, as its drivers then worked.
_TREATMENTS: dict[str, tuple[Treatment, ...]] = {
    **dict.fromkeys(("eager", "dsec-style", "weenv-style"), _IN_NAMESPACES),
    **dict.fromkeys(("dsec-style-pool", "agentenv-style"), (*_IN_NAMESPACES, Treatment.SPARE_PROCESS)),
    "e2b": (Treatment.TEARDOWN_ACKNOWLEDGED,),
    "process": (Treatment.NO_ISOLATION,),
}
_ON_THE_HOSTS_KERNEL = ("bubblewrap", "apptainer", "eager", "dsec-style", "dsec-style-pool", "weenv-style")


def current_facts(facts: BackendFacts, driver: str, options: Mapping[str, object]) -> BackendFacts:
    treatments = _TREATMENTS.get(driver) if facts.treatments is None else facts.treatments
    isolation = facts.isolation or _isolation(facts, driver, options)
    return facts.model_copy(update={"treatments": treatments, "isolation": isolation})


def _isolation(facts: BackendFacts, driver: str, options: Mapping[str, object]) -> Isolation | None:
    match driver, facts.version.split(", "):
        case "docker", [_engine, runtime, _storage]:
            return isolation_of_runtime(runtime)
        case "kubernetes", _:
            return isolation_of_runtime(str(options.get("runtime_class", "")))
        case "process", _:
            return Isolation.NONE
        case "agentenv-style", _:
            return Isolation.VIRTUAL_MACHINE
    return Isolation.SHARED_KERNEL if driver in _ON_THE_HOSTS_KERNEL else None
