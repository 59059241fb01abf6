from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from measurements.models import Participant
from tests.support.factories import START, make_run


@pytest.mark.django_db
def test_an_upgrade_dates_earlier_runs_by_their_measurement():
    later = START + timedelta(hours=1)
    for origin, started_at in (("measured", later), ("measured", None), ("imported", later)):
        make_run(["a"], [], origin=origin, created_at=START, started_at=started_at)
    Participant.objects.update(measured_at=None)
    migration = import_module("measurements.migrations.0013_order_of_measurement")
    migration.copy_dates(apps, SimpleNamespace(connection=connection))
    assert [each.measured_at for each in Participant.objects.all()] == [later, START, START]
