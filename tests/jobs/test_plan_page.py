"""The plan page, and the parts of a job's page that show its clock."""

import re
from pathlib import Path
from statistics import fmean

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from dashboard.charts.steps import MOST_BARS, steps_chart
from dashboard.site.crawler import crawl
from dashboard.site.static_pages import remove_live_parts
from measurements import units
from measurements.answers.plan import Plan
from measurements.answers.plan_question import PlanQuestion
from measurements.jobs.clock_figures import StepFigures
from measurements.jobs.storing import audit_logs
from tests.support.browser import assert_usable
from tests.support.factories import make_run
from tests.support.logs import write_spans
from tests.support.schedules import model_job
from tests.support.training.log import Log

pytestmark = pytest.mark.django_db

FAILING = Path(__file__).with_name("failing")


def published(path):
    job = audit_logs([path]).job
    job.set_published(True)
    return job


def job_of(tmp_path, **values):
    return published(Log(train_rows=True).write(model_job(**values).loop, tmp_path / "log.csv"))


@pytest.fixture
def job(tmp_path):
    return job_of(tmp_path, groups=4, turns=2, slots=8, starts=2)


def read(client, job, rest="plan/", **query):
    response = client.get(f"/jobs/{job.pk}/{rest}", query)
    assert response.status_code == 200
    return BeautifulSoup(response.text, "html.parser")


def text(tag):
    return " ".join(tag.get_text().split())


def test_the_page_ranks_the_plans_changes_and_each_leads_to_its_own_saving(client, job):
    plan, page = Plan(job, PlanQuestion(gpus=8, price=2)), read(client, job, gpus=8, price=2)
    assert units.amount(plan.cost_a_day) in text(page.h1)
    changes, ceilings = (body.select("tr:has(.track)") for body in page.select(".changes tbody"))
    assert (len(changes), len(ceilings)) == (len(plan.ranking), len(plan.ceilings))
    for row, outcome in zip([*changes, *ceilings], [*plan.ranking, *plan.ceilings], strict=True):
        figures = units.share(outcome.saved), units.amount(plan.a_day(outcome.saved))
        tried = BeautifulSoup(client.get(row.a["href"]).text, "html.parser")
        for figure in figures:
            assert figure in text(row)
            assert figure in text(tried.select_one("#tried .lede"))
        assert text(tried.select_one("#answer")) == text(page.select_one("#answer"))
    bars = [float(re.findall(r"[\d.]+", row.i["style"])[0]) for row in changes]
    assert [each / bars[0] for each in bars] == pytest.approx(
        [each.saved / plan.ranking[0].saved for each in plan.ranking], abs=0.001
    )


def test_a_changed_input_is_answered_without_ranking(client, job, monkeypatch):
    query = {"set_slots": 16, "starts": 3, "step": 4}
    with monkeypatch.context() as patch:
        patch.delattr(Plan, "ranking")
        quick = read(client, job, "plan/change/", **query).select_one("#tried")
    assert quick == read(client, job, **query).select_one("#tried")
    assert [text(each).split(" takes")[0] for each in quick("h3")] == ["Before: step 4", "After: step 4"]


def test_the_address_holds_only_what_was_chosen(client, job):
    sent = client.get(f"/jobs/{job.pk}/plan/?gpus=8&price=&set=slots%3D16&set_pool=&step=2")
    assert sent["Location"] == f"/jobs/{job.pk}/plan/?gpus=8&set_slots=16&step=2"


@pytest.mark.parametrize(
    ("field", "value", "cause", "is_ranked"),
    [
        ("set_slots", "0", "at least 1", True),
        ("set_timeout", "<b>nan", "must be a number", True),
        ("set_backend", "gvisor", "backend", True),
        ("set_free", "sleep", "does not record sleep", True),
        ("step", "99\0", "from 0 to 5", True),
        ("price", "2", "requires GPUs", False),
        ("starts", "1.5", "whole number", False),
        ("current", "nothing", "measured here", False),
    ],
)
def test_a_wrong_value_is_explained_beside_its_field(client, job, field, value, cause, is_ranked):
    for rest in ("plan/change/", "plan/"):
        page = read(client, job, rest, **{field: value})
        [error] = page.select(".errorlist")
        assert (error["id"], cause in text(error)) == (f"id_{field}_error", True)
        assert not page.select("#tried svg")
    assert bool(page.select(".changes")) == is_ranked


def test_a_wrong_value_that_has_no_field_can_be_dropped(client, job):
    page = read(client, job, gpus=8, run="nothing")
    assert page.find("a", string=re.compile("without"))["href"] == f"/jobs/{job.pk}/plan/?gpus=8"


def test_a_job_that_cannot_be_simulated_says_what_to_do(client, tmp_path):
    totals = read(client, published(FAILING / "verl/round-trip.jsonl"), set_slots=4)
    assert "spans CSV" in text(totals.select_one("#answer"))
    unfit = read(client, job_of(tmp_path, groups=4, stalls=(0, 2, 4), hanging=0, train=1))
    assert unfit.select("#plan details[open]")
    assert not [each for page in (totals, unfit) for each in page.select(".changes, #tried > *")]


def test_rollouts_with_no_clock_get_a_timeline_once_they_are_given_steps(client, tmp_path):
    write_spans(tmp_path / "a.csv", "a,exec,0,5")
    job = published(write_spans(tmp_path / "b.csv", "b,exec,1700000000,1700000009").parent)
    assert "state the rollouts per step" in text(read(client, job).select_one("#tried"))
    assert text(read(client, job, rollouts=2).select_one("#tried h3")).endswith("takes 9.00 s")


def test_the_static_site_copies_the_ranking_and_no_page_for_each_change_or_step(job):
    copied = {each.url: each for each in crawl(20, remove_live_parts)}
    assert copied[f"/jobs/{job.pk}/plan/"].page.select(".changes")
    assert not [url for url in copied if "plan/?" in url or "step=" in url]


def test_the_jobs_page_shows_its_cost_and_each_step(client, job):
    shown, steps = client.get(f"/jobs/{job.pk}/?gpus=8&price=2").context, job.audit.clock.steps
    assert units.amount(8 * 24 * 2 * job.audit.tax.tax) in shown["headline"]
    assert shown["plan_url"].endswith("/plan/?gpus=8&price=2")
    whole, taxed = (trace["y"] for trace in shown["steps_chart"]["data"])
    assert [a / b for a, b in zip(taxed, whole, strict=True)] == pytest.approx(
        [each.tax for each in steps], abs=0.001
    )
    assert "whole number" in text(read(client, job, "", gpus="x").select_one("#id_gpus_error"))


def test_the_jobs_page_shows_one_step_or_finding_in_any_order(client, job):
    def rows(**query):
        return client.get(f"/jobs/{job.pk}/", query).context["rollouts"].rows()

    ran = model_job(groups=4, turns=2, slots=8, starts=2).loop.attempts
    waits = {each.rollout.name: each.began - each.queued for each in ran if each.launched_for == 3}
    of_step = rows(step=3, order="total")
    assert {rollout.name: wait for rollout, wait, _ in of_step} == pytest.approx(waits, abs=0.001)
    assert (totals := [rollout.total for rollout, *_ in of_step]) == sorted(totals, reverse=True)
    assert {rollout.key for rollout, *_ in rows(finding=1)} == set(job.audit.findings[0].rollout_keys)
    for wrong in ({"step": "\0"}, {"step": "9"}, {"finding": "0"}):
        assert "no such" in text(read(client, job, "", **wrong).select_one("[role=alert]"))


def test_inputs_redraw_the_plan_in_a_browser(page, live_server, job):
    address, tried = f"{live_server.url}/jobs/{job.pk}/plan/", page.locator("#tried")
    make_run(["docker", "gvisor"], ["warm"], rounds=6)
    page.goto(address)
    slots = page.get_by_label("Slots", exact=True)
    slots.fill("none")
    expect(page.locator("#id_set_slots_error")).to_be_visible()
    slots.fill("16")
    expect(tried.locator("svg")).to_have_count(2)
    page.get_by_label("GPUs", exact=True).fill("8")
    page.get_by_label("GPU price per hour").fill("2")
    plan = Plan(job, PlanQuestion(gpus=8, price=2, set_slots="16"))
    expect(page.locator("h1")).to_contain_text(units.amount(plan.cost_a_day))
    expect(tried).to_contain_text(units.amount(plan.a_day(plan.tried.saved)))
    assert page.url == f"{address}?gpus=8&price=2&set_slots=16"
    assert_usable(page)

    page.get_by_role("link", name="Asynchronous training").click()
    expect(page.get_by_label("Asynchronous", exact=True)).to_be_checked()
    expect(slots).to_have_value("")
    page.go_back()
    expect(slots).to_have_value("16")
    expect(tried).to_contain_text("16 slots")

    page.get_by_text("State the job’s limits").click()
    page.get_by_label("Backend in use").fill("docker")
    page.get_by_label("Backend", exact=True).select_option("gvisor")
    expect(tried).to_contain_text("the backend gvisor and 16 slots")


def test_a_change_can_be_tried_without_javascript(browser, live_server, job):
    page, address = browser.new_context(java_script_enabled=False).new_page(), f"/jobs/{job.pk}/plan/?gpus=8"
    page.goto(live_server.url + address)
    page.get_by_label("Slots", exact=True).fill("16")
    page.get_by_role("button", name="Try it").click()
    expect(page).to_have_url(f"{live_server.url}{address}&set_slots=16#try")
    expect(page.locator("#tried svg").last).to_be_in_viewport()


def test_the_charts_of_two_jobs_show_their_steps_and_the_waits_that_made_them(client, job, tmp_path):
    model = model_job(groups=4, turns=2, slots=2)
    fewer = published(Log().write(model.loop, tmp_path / "fewer.csv"))
    shown = client.get(f"/jobs/compare/?before={job.pk}&after={fewer.pk}").context
    (was, now), clocks = shown["pace_chart"]["data"][0]["x"], (job.audit.clock, fewer.audit.clock)
    assert now / was == pytest.approx(clocks[1].step_seconds / clocks[0].step_seconds)
    lives = [each.ended - each.queued for each in model.loop.attempts]
    assert sum(trace["x"][1] for trace in shown["chart"]["data"]) == pytest.approx(fmean(lives), abs=0.01)


def test_many_steps_are_charted_as_the_means_of_neighbours():
    steps = [StepFigures(step=f"<{each}", seconds=10 + each % 3, tax=0.5) for each in range(3 * MOST_BARS)]
    whole, taxed = steps_chart(steps)["data"]
    assert (whole["y"], taxed["y"]) == ([11] * MOST_BARS, [5.5] * MOST_BARS)
    assert whole["hovertext"][1] == "&lt;3 to &lt;5: 11.0 s, tax 50.0%"


def test_a_long_logged_queue_is_shown_and_leaves_room_for_the_rollouts(client, tmp_path):
    job = published(write_spans(tmp_path / "log", "a,queue,0,1000", "a,exec,1000,1010"))
    chart = client.get(f"/jobs/{job.pk}/?order=total").context["rollouts"].chart
    assert [(each["base"], each["x"]) for each in chart["data"]] == [([-1000], [1000]), ([0], [10])]
    assert chart["layout"]["xaxis"]["range"] == pytest.approx([-10, 10], abs=0.5)
