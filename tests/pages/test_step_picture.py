"""The front page once a training step has been measured."""

import re
from dataclasses import replace

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from measurements import units
from measurements.statistics.summary import summarize
from measurements.step import COLD_STEP, STEP_PROFILE, WARM_STEP
from measurements.tax.estimate import environment_tax
from measurements.tax.typical_step import MOST_ROLLOUTS, typical_step
from tests.support.browser import assert_usable
from tests.support.factories import KNOWN, Fake, make_run, make_summary, store_series
from tests.support.reading import csv_rows, headline_of, link_of, rows_of, text_of
from tests.support.rollouts import rollout

# By how many ms each of six batches is slower than usual.
SLOWER = (-300, 0, 300, -100, 200, -100)


def batches(case, gap_ms):
    """Starts queue, so each ends `gap_ms` after the one before. Commands take 0.7 s, and a teardown 0.3 s."""
    return [
        sample
        for round, slower in enumerate(SLOWER)
        for slot in range(8)
        for sample in rollout(
            round * 8 + slot,
            round * 100,
            round=round,
            startup=500 + gap_ms * slot + slower,
            **{"step": 100, "teardown": 300, "wait": 200, "turns": 7, "batch": 0},
            cache="cold" if case.cold_share else "",
        )
    ]


def store_step(cold_gaps):
    """Its quick results too, as after a first start."""
    run = make_run(
        {name: replace(KNOWN.get(name, Fake()), noise=0) for name in cold_gaps}, ["warm"], rounds=6
    )
    for name, gap_ms in cold_gaps.items():
        for case, gap in ((WARM_STEP, 0), (COLD_STEP, gap_ms)):
            store_series(run, name, case, batches(case, gap))


def drawn(svg, part):
    """The left edge and the width of each of its boxes."""
    boxes = re.findall(r"M([\d.]+) [\d.]+h([\d.]+)", svg.select_one(f"path.{part}")["d"])
    return [(float(left), float(width)) for left, width in boxes]


def test_a_typical_step_is_the_measured_batch_that_ends_nearest_to_the_average():
    summary = summarize(COLD_STEP, batches(COLD_STEP, 1000))
    expected = [(0.5 + slot, 14, 0.7, 0.3) for slot in range(8)]
    assert typical_step(summary, summary, STEP_PROFILE) == [pytest.approx(each) for each in expected]


@pytest.mark.parametrize(("rollouts", "spread"), [(2, 0), (8, 0.5), (256, 1.5)])
def test_under_any_workload_it_has_measured_trials_and_ends_where_the_tax_says(rollouts, spread):
    summary = make_summary(fake=Fake(3000, noise=0.3), rounds=48)
    profile = STEP_PROFILE.changed(cold_share=0, rollouts=rollouts, spread=spread)
    step, tax = typical_step(summary, None, profile), environment_tax(summary, None, profile, interval=False)
    starts = {each.startup for each in step}
    assert len(starts) == min(rollouts, MOST_ROLLOUTS)
    assert starts <= {ms / 1000 for ms in summary.costs.startup_ms}
    assert 1 - max(each.model for each in step) / max(map(sum, step)) == pytest.approx(tax.tax, abs=0.005)


@pytest.mark.django_db
def test_the_page_draws_the_step_on_one_scale_with_the_taxes_that_every_interface_gives(client, command):
    store_step({"docker": 3500, "weenv-style": 100})
    page = client.get("/")
    assert headline_of(page) == (
        "With warm images, the environment takes 9.7% of a training step with docker. "
        "With cold images, it takes 65.0% with docker, but 13.6% with the reference backend weenv-style."
    )
    assert "the model’s time alone, which we assume: 7 turns of 2 s." in text_of(page, "tax")
    soup = BeautifulSoup(page.text, "html.parser")
    warm, cold = soup.select(".step svg")[:2]
    # The longest step takes 40 s, of which the model takes 14 s.
    assert [40 * width for _, width in drawn(cold, "startup")] == pytest.approx(
        [0.5 + 3.5 * slot for slot in range(8)], abs=0.01
    )
    assert drawn(warm, "free") == drawn(cold, "free") == [(0.35, 0)]
    assert (soup.select(".scale span")[1].text, soup.select(".scale span")[1]["style"]) == (
        "10 s",
        "left: 25.00%",
    )
    assert "docker 15.5 s 500 ms 700 ms 40.0 s 25.0 s 700 ms" in rows_of(page, "tax")

    shown = [each.text for each in soup.select(".step .figure")]
    rows = sorted(csv_rows(client.get(link_of(page, "Tax CSV"))), key=lambda row: row["backend"])
    assert [units.share(float(row["tax"])) for row in rows] == shown
    answer = command("tax", "--json")
    assert answer["profile"] == dict(STEP_PROFILE.changed(cold_share=0))
    taxes = [each["tax"] for each in answer["backends"]]
    assert list(map(units.share, taxes)) == shown[::2]
    assert [each["tax"]["tax"] for each in client.get("/api/v1/tax").json()["backends"]] == taxes
    assert client.get("/api/v1/tax?per_minute=60").json()["profile"]["rollouts"] == 1

    alone = client.get(link_of(page, "One rollout at a time"))
    assert "of a rollout’s time" in headline_of(alone) and "<path class" not in alone.text
    assert link_of(alone, "A training step") == "/"


@pytest.mark.django_db
def test_a_backend_without_real_commands_has_its_own_warm_step_and_no_cold_one(client):
    store_step({"docker": 100})
    trivial = WARM_STEP.changed(lifecycle_only=True)
    store_series(make_run({"bare": 9000}, ["warm"], rounds=1), "bare", trivial, batches(trivial, 0))
    _, _, apart, bare, *_ = rows_of(client.get("/"), "tax")
    assert "trivial commands only" in apart
    assert " 9.7% " in bare and bare.endswith("not measured")


@pytest.mark.django_db
def test_a_warm_step_is_not_shown_beside_cold_starts_with_trivial_commands(client):
    store_step({"docker": 100})
    run = make_run({"late": 9000}, ["warm", "cold"])
    store_series(run, "late", WARM_STEP, batches(WARM_STEP, 0))
    page = client.get("/")
    [late, _] = [row for row in rows_of(page, "tax") if row.startswith("late")]
    assert late.endswith("not measured") and "trivial commands only" not in page.text
    rows = csv_rows(client.get(link_of(page, "Tax CSV")))
    assert [bool(row["tax"]) for row in rows if row["backend"] == "late"] == [True, False]


def test_the_first_screen_holds_the_answer_and_the_step_of_ten_backends(page, live_server):
    names = ["docker", "docker-shell", "gvisor", "bubblewrap", "process", *list(KNOWN)[2:]]
    store_step({name: 400 * place for place, name in enumerate(names, 1)})
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(live_server.url)
    expect(page.locator(".step svg")).to_have_count(20)
    for part in (".intro", "h1", ".step"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert_usable(page)
