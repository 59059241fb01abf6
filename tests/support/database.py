"""Empties the test database after a test that commits, in a fraction of the time that Django takes."""

import pytest
from django.db import connection, transaction
from django.test import TransactionTestCase

from measurements.claims.guard import raise_guard
from measurements.claims.models import Citation

# Django would empty these too, and then fill them again.
KEPT = {"auth_permission", "django_content_type"}


def _empty_tables(_case):
    """By DELETE, because TRUNCATE makes a new file for each table and index."""
    tables = set(connection.introspection.django_table_names(include_views=False)) - KEPT
    with transaction.atomic(), connection.cursor() as cursor:
        for table in (Citation._meta.db_table, *sorted(tables)):  # cited samples cannot be deleted
            cursor.execute(f"DELETE FROM {table}")
    raise_guard()


@pytest.fixture(scope="session", autouse=True)
def _quick_emptying():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", _empty_tables)
        yield


@pytest.fixture(scope="session")
def django_db_keepdb():
    """It goes with its server or its folder. It cannot be dropped while the browser is connected."""
    return True
