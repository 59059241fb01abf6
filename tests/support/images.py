"""The image library, the standard image and a running store."""

import os
import secrets
from pathlib import Path

import pytest

from tests.support.once import run_folder
from workers.drivers.contract import Site
from workers.images.library import Library
from workers.images.store import Store


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """ENVTAX_TEST_LIBRARY keeps the standard image and its conversions from one run to the next."""
    shared = Library(Path(os.environ.get("ENVTAX_TEST_LIBRARY") or run_folder(tmp_path_factory) / "library"))
    with shared.in_use():  # or a run that ends in another process would clear away a test's own blobs
        yield shared


@pytest.fixture(scope="session")
def standard_image(library):
    return library.get("standard")


@pytest.fixture(scope="session")
def store(library):
    with Store(library.folder) as running:
        yield running


@pytest.fixture
def make_site(library, store, tmp_path):
    """Call it with a backend's name, and any fields of `Site` to change."""

    def make(name="backend", **changes):
        fields = {
            "folder": tmp_path / name,
            "library": library.folder,
            "prefix": f"envtax-{secrets.token_hex(4)}-",
            "store": store.address,
        }
        return Site(**fields | changes)

    return make


@pytest.fixture
def empty_library(tmp_path):
    return Library(tmp_path / "library")


@pytest.fixture
def own_store(empty_library):
    """Serves `empty_library`, for a test that adds small images of its own."""
    with Store(empty_library.folder) as running:
        yield running
