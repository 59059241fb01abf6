"""A case's facts are fields. Its variant is how users, links and files spell them."""

import random
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from pydantic import TypeAdapter

from measurements.models import Series
from measurements.samples import CASE_FACTS, Case, Section
from measurements.selection.board import board_of
from measurements.selection.latest import names_in
from tests.support.factories import Fake, make_run, store_series
from tests.support.rollouts import window

OURS = {
    "": Case("rollouts"),
    "0.5/s": Case("steady", rate=0.5),
    "0.333333/s": Case("steady", rate=1 / 3),
    "1e-05/s": Case("steady", rate=0.00001),
    "elastic": Case("quota", mode="elastic"),
    "full": Case("boot", mode="full"),
    "replay": Case("rollouts", replay_speed=1),
    "12.34% cold": Case("rollouts", cold_share=0.1234),
    "lifecycle only, search": Case("rollouts", lifecycle_only=True, search_role="search"),
    "replay at 2.5x, synchronous, 100% cold, confirming": Case(
        "rollouts", replay_speed=2.5, synchronous=True, cold_share=1, search_role="confirming"
    ),
}
FROM_FILES = [
    Case("rollouts", label="asynchronous"),
    Case("rollouts", label="research"),
    Case("rollouts", label="replayed by hand"),
    Case("rollouts", synchronous=True, cold_share=0.25, label="25% cold,synchronous, eu-west"),
    Case("rollouts", cold_share=1, label="900% cold"),
    Case("episode", lifecycle_only=True, label="lifecycle only, v2"),
    Case("steady", rate=2, label="2.0/s"),
    Case("steady", rate=1e9, label="9" * 70 + "/s"),
    Case("steady", label="nan/s"),
    Case("quota", label="full"),
    Case("warm", label="5/s"),
]
EVERY = [*OURS.values(), *FROM_FILES]


@pytest.mark.parametrize(("variant", "case"), OURS.items())
def test_it_is_written_from_the_facts_and_read_back(variant, case):
    assert case.variant == variant
    assert Case.named(case.scenario, variant=variant) == case


@pytest.mark.parametrize("case", FROM_FILES, ids=str)
def test_a_files_own_words_are_kept_and_only_whole_parts_are_facts(case):
    read = Case.named(case.scenario, variant=case.label)
    assert (read, read.variant) == (case, case.label)


def test_any_numbers_survive_a_trip_through_json():
    draw, adapter = random.Random(0), TypeAdapter(Case)
    for _ in range(500):
        mix = Case("rollouts", cold_share=draw.random(), replay_speed=draw.uniform(1, 1000))
        for case in (mix, Case("steady", rate=10 ** draw.uniform(-6, 8))):
            assert adapter.validate_json(adapter.dump_json(case)) == case


def test_json_has_the_variant_and_not_the_facts():
    shown = TypeAdapter(Case).dump_python(Case("steady", rate=2))
    assert shown == {"scenario": "steady", "cache": "warm", "concurrency": 1, "variant": "2/s"}


def test_the_migration_gives_earlier_series_their_facts(db):
    participant = make_run({"a": Fake()}, []).participants.get()
    for case in EVERY:
        Series.objects.create(participant=participant, **case.keys)
    assert not any(any(facts) for facts in Series.objects.values_list(*CASE_FACTS))
    import_module("measurements.migrations.0020_facts_of_a_case").fill_in_facts(
        apps, connection.schema_editor()
    )
    assert [series.case for series in Series.objects.all()] == EVERY


def test_the_board_goes_by_the_facts_and_not_by_the_words(db):
    run = make_run({}, [])
    cases = {"named": FROM_FILES[1], "replay": OURS["replay"], "search": OURS["lifecycle only, search"]}
    for name, case in cases.items():
        store_series(run, name, case, window(10))
    assert names_in(Section.MEASURED) == list(board_of(Section.MEASURED)) == ["named"]
