"""A table that is wider than the screen keeps its names in view, and shows that it scrolls."""

from measurements.jobs.storing import audit_example
from measurements.models import Series
from measurements.recorded.conditions import BackendFacts
from tests.support.browser import DESKTOP, PHONE
from tests.support.capacity import store_search
from tests.support.factories import Fake, make_run

LONG = "n" * 100
MANY_MARKS = Fake(facts=BackendFacts(emulated_cpu=True, own_image=True, leaked_sandboxes=3))

# Scrolls each table to its last column, and reports what can then be seen.
TABLES = """boxes => boxes.filter(box => box.checkVisibility()).map(box => {
    box.scrollLeft = box.scrollWidth;
    const frame = box.getBoundingClientRect();
    const names = [...box.querySelectorAll('th[scope=row]')];
    return {
        label: box.ariaLabel,
        overflows: box.scrollWidth > box.clientWidth,
        hint: getComputedStyle(box, '::before').content,
        names: names.map(name => ({
            left: name.getBoundingClientRect().left - frame.left,
            share: name.offsetWidth / frame.width,
            spills: name.scrollWidth > name.clientWidth,
            background: getComputedStyle(name).backgroundColor,
        })),
    };
})"""


def tables_of(page):
    page.screenshot()  # a scroll timeline takes effect with the next frame
    return page.locator(".scroll").evaluate_all(TABLES)


def test_a_wide_table_keeps_its_names_and_says_that_it_scrolls(live_server, browser):
    run = make_run({LONG: MANY_MARKS, "short": 10}, ["warm"], rounds=6, images=["one", LONG])
    series = f"/runs/{run.pk}/series/{Series.objects.first().pk}/"
    job = audit_example().job
    job.is_published = True
    job.save()
    search = store_search("a", holds=1, up_to=2)
    page = browser.new_context(viewport=PHONE, java_script_enabled=False, color_scheme="dark").new_page()
    runs = ("/runs/", f"/runs/{run.pk}/", f"/runs/{search.pk}/", series)
    for url in (
        f"/compare/?run={run.pk}",
        f"/tax/?run={run.pk}",
        f"/backends/{LONG}/",
        f"/jobs/{job.pk}/",
        *runs,
    ):
        page.goto(live_server.url + url)
        page.locator("details").evaluate_all("all => all.forEach(each => { each.open = true })")
        paper = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
        tables = tables_of(page)
        assert any(table["overflows"] for table in tables), url
        for table in tables:
            assert ("Scroll" in table["hint"]) == table["overflows"], (url, table)
            assert table["names"], (url, table)
            for name in table["names"] if table["overflows"] else []:
                assert name["left"] > -1 and name["share"] < 0.5 and not name["spills"], (url, table)
                assert name["background"] == paper, (url, table)

    page.set_viewport_size(DESKTOP)
    assert {(table["overflows"], table["hint"]) for table in tables_of(page)} == {(False, "none")}
