"""Drivers as pages see them. One that is no longer installed must not take a page down."""

from functools import cache
from inspect import getdoc

from measurements.errors import InputError
from workers.drivers.contract import AnyDriver
from workers.drivers.registry import driver_class, driver_names


@cache
def installed_drivers() -> dict[str, type[AnyDriver]]:
    """Cached, because finding plug-ins reads the metadata of every installed package."""
    found = {}
    for name in driver_names():
        try:
            found[name] = driver_class(name)
        except InputError:
            continue
    return found


def describe_driver(name: str) -> str:
    driver = installed_drivers().get(name)
    return (getdoc(driver) or "").partition("\n")[0].replace("`", "") if driver else ""
