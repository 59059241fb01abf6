"""From a queued run to a chart, through Redis, a Celery worker, real sandboxes, PostgreSQL and Chromium."""

import statistics

import pytest
from playwright.sync_api import expect

from tests.support.browser import wait_for_charts
from tests.support.sandboxes import add_small_image
from tests.support.servers import wait_until
from workers.images.library import Library


def test_a_worker_measures_a_reference_backend_and_the_page_charts_it(deployment, page):
    image = add_small_image(Library(deployment.home / "images"))
    up = deployment.up("--no-measure")
    options = ("--scenario=warm", "--trials=6", f"--image={image.name}", "--queue")
    run = deployment.json("measure", "eager", "process", *options)
    assert run["status"] in ("queued", "running")

    page.goto(up.url)
    expect(page.locator(".chart").first).to_be_visible()  # with no reload: the page follows the run
    wait_until(
        lambda: ",finished," in page.request.get(f"{up.url}/export/summary.csv").text(), "the run's end"
    )
    page.reload()
    wait_for_charts(page)

    rows = deployment.export("--run", run["run"])
    assert {row["status"] for row in rows} == {"ok"}
    startups = [float(r["duration_ms"]) for r in rows if (r["backend"], r["metric"]) == ("eager", "startup")]
    assert len(startups) == 6
    drawn = page.locator(".plot").first.evaluate("plot => plot.data.flatMap(trace => trace.x ?? [])")
    assert pytest.approx(statistics.median(startups), rel=1e-3) in drawn
    expect(page.locator(".mark", has_text="reference").first).to_be_visible()
