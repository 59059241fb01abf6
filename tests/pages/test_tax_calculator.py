import html
import re
import shlex
from importlib import import_module
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.apps import apps

from measurements.claims.loading import install_claims
from measurements.jobs.storing import audit_example
from measurements.models.profile import NamedProfile
from measurements.samples import Case
from measurements.tax.profile import Profile
from tests.support.factories import Fake, make_run
from tests.support.reading import csv_rows, headline_of, link_of, rows_of, text_of

pytestmark = pytest.mark.django_db

TEN_SECONDS_OF_MODEL = {"turns": 10, "model_seconds": 1, "spread": 0}


def costing(seconds, **more):
    return Fake(seconds * 1000, exec_ms=0, teardown_ms=0, noise=0, **more)


def test_the_bar_divides_an_iteration_and_marks_the_published_figures_as_such(client):
    install_claims()
    a, b = (Fake(3000, exec_ms=ms, teardown_ms=1000, noise=0) for ms in (200, 50))
    make_run({"a": a, "b": b}, ["warm"], rounds=6)
    page = client.get("/tax/", TEN_SECONDS_OF_MODEL | {"train_seconds": 4})
    assert 'aria-label="startup: 15.0%, command overhead: 7.5%, teardown: 5.0%, own work: 2.5%"' in page.text
    assert re.findall(r"width: (\S+)%", page.text)[-4:] == ["50.00", "25.00", "16.67", "8.33"]
    assert re.findall(r"--length: (0\.\d{4}|1\.0000)", page.text) == [f"{4.5 / 18.5 / 0.3:.4f}", "1.0000"]
    assert "53.4%" in text_of(page, "iteration")
    assert "Published figures under other conditions" in text_of(page, "iteration")


def test_it_shows_what_failures_add(client):
    make_run({"a": costing(10, failure_rate=0.1, lost_ms=50_000)}, ["warm"], rounds=10)
    row = rows_of(client.get("/tax/", TEN_SECONDS_OF_MODEL), "iteration")[0]
    assert "60.0%" in row
    assert "50.0% 1 failed, adding 10.0 points" in row


def test_switching_saves_gpu_hours_and_money(client):
    make_run({"slow": costing(10), "fast": costing(5)}, ["warm"], rounds=10)
    query = TEN_SECONDS_OF_MODEL | {"rollouts": 2, "gpus": 10, "price": 3}
    fast, slow = rows_of(client.get("/tax/", query), "savings")
    assert fast.endswith("60.0 60.0 to 60.0 180 180 to 180")
    assert slow.endswith("in use")
    slow = rows_of(client.get("/tax/", query | {"current": "fast"}), "savings")[1]
    assert slow.endswith("−80.0 −80.0 to −80.0 −240 −240 to −240")


def test_no_gpus_price_or_rate_is_assumed_and_it_says_what_each_would_give(client):
    make_run({"slow": costing(10), "fast": costing(5)}, ["warm"], rounds=2)

    def savings(**given):
        return text_of(client.get("/tax/", TEN_SECONDS_OF_MODEL | given), "savings")

    assert savings() == (
        "What switching saves Enter your GPUs to see the GPU hours saved, and their price to see the money. "
        "Enter the rollouts per minute, under “More inputs”, to see the sandboxes needed."
    )
    assert "Enter the GPU price" in savings(gpus=10)
    assert "apply only with 1 rollout" in savings(per_minute=120, rollouts=2)


def test_asynchronous_training_saves_sandboxes(client):
    make_run({"slow": costing(10), "fast": costing(5)}, ["warm"], rounds=2)
    page = client.get("/tax/", TEN_SECONDS_OF_MODEL | {"per_minute": 120})
    assert rows_of(page, "savings")[0].endswith("15.0 s 30 10")


def test_a_default_is_a_placeholder_and_a_wrong_value_stays_beside_its_message(client):
    make_run({"a": 1}, rounds=1)
    NamedProfile.objects.create(name="Ours", slug="ours", turns=7)
    form = client.get("/tax/?profile=ours&spread=2&cache=cold").context["form"]
    hints = {
        name: (form[name].value(), field.widget.attrs.get("placeholder"))
        for name, field in form.fields.items()
    }
    assert [hints[name] for name in ("turns", "spread", "cold_share", "gpus", "price")] == [
        *((None, "7"), ("2", "0.5"), (None, "1"), (None, None), (None, None))
    ]
    assert hints.keys() >= Profile.model_fields.keys()
    page = client.get("/tax/", dict.fromkeys(hints.keys() - {"current"}, "<b>"))
    assert page.context["form"].errors.keys() == hints.keys() - {"current"}
    assert page.text.count('value="&lt;b&gt;"') == len(hints) - 1


@pytest.mark.parametrize("query", [{}, {"cold_share": 0.5, "backend": "b"}, {"rollouts": 4, "gpus": 2}])
def test_its_command_prints_its_figures_after_a_newer_run_too(client, command, query):
    make_run({"a": 900, "b": 70}, rounds=2)
    page = client.get("/tax/", query)
    make_run({"a": 1, "b": 2}, ["warm", "cold", "episode"], rounds=2)
    _, *words = shlex.split(html.unescape(re.search("<pre>(.*)</pre>", page.text)[1]))
    printed = {row["backend"]: row["tax"] for row in command(*words, "--json")["backends"]}
    assert printed == {each.name: each.tax.tax for each in page.context["answer"].taxes.taxed}


def test_a_preset_replaces_only_the_workload(client):
    job = audit_example().job
    typed = {"turns": "99", "rollouts": "8", "cold_share": "0.3", "gpus": "5", "backend": "a"}

    def filled(preset):
        return dict(parse_qsl(urlsplit(client.get("/tax/", typed | {"fill": preset, "price": ""}).url).query))

    assert filled("profile:ours") == {"gpus": "5", "backend": "a", "profile": "ours"}
    assert filled("default") == {"gpus": "5", "backend": "a"}
    assert filled(f"job:{job.pk}") == {"gpus": "5", "backend": "a", "job": str(job.pk)}
    assert filled("job:nope")["job"] == "nope"


def test_an_episode_is_preferred_and_a_lifecycle_is_not_held_against_it(client):
    make_run({"a": 900, "b": Fake(1, unsupported={"episode": "no Python"})}, ["warm", "episode"], rounds=2)
    page = client.get("/tax/?per_minute=60")
    assert headline_of(page).endswith("with a.")
    assert rows_of(page, "iteration")[1].endswith("not supported: no Python")
    assert [row.split()[0] for row in rows_of(page, "lifecycle")] == ["b"]
    assert "Lifecycle only" in text_of(page, "lifecycle")
    assert len(rows_of(page, "savings")) == 1
    assert len(rows_of(client.get(link_of(page, "lifecycle")), "savings")) == 2


@pytest.mark.parametrize(
    "query",
    [
        "turns=10000&model_seconds=3600&spread=5&train_seconds=86400&rollouts=100000&gpus=10000000",
        "turns=1&model_seconds=0&spread=0&rollouts=2&gpus=1&price=0",
        "model_seconds=1e-320&spread=1e-320&cold_share=1e-320&per_minute=0",
    ],
)
def test_the_ends_of_each_range_give_a_tax(client, query):
    make_run({"a": 1, "b": 9}, rounds=6)
    page = client.get(f"/tax/?{query}")
    assert len(rows_of(page, "rollouts")) == 2
    assert "NaN" not in page.text


def test_the_three_shipped_profiles_are_valid_and_called_assumptions(client):
    NamedProfile.objects.all().delete()
    import_module("measurements.migrations.0002_shipped_profiles").add_profiles(apps, None)
    make_run({"a": 1}, rounds=1)
    assert NamedProfile.objects.count() == 3
    for named in NamedProfile.objects.all():
        named.full_clean()
        text = text_of(client.get("/tax/", {"profile": named.slug}))
        assert str(named.profile) in text
        assert "An assumption, not a measurement" in text


def test_staff_keep_profiles_and_cannot_save_a_bad_one(admin_client, client):
    make_run({"a": 1}, ["warm"], rounds=1)
    values = Profile(turns=7).model_dump() | {"name": "Ours", "slug": "ours"}
    add = "/admin/measurements/namedprofile/add/"
    assert "errorlist" in admin_client.post(add, values | {"spread": "nan"}).text
    assert admin_client.post(add, values).status_code == 302
    assert "7 turns" in text_of(client.get("/tax/?fill=profile:ours", follow=True))


def test_narrowing_the_backends_keeps_the_one_in_use(client):
    make_run({"a": costing(1), "b": costing(2), "c": costing(3)}, ["warm"], rounds=2)
    page = client.get("/tax/", {"backend": "a", "current": "b", "per_minute": 60})
    assert [row.split()[0] for row in rows_of(page, "savings")] == ["a", "b"]
    assert '<option value="b" selected>' in page.text
    assert '<option value="gone" selected>' in client.get("/tax/", {"current": "gone"}).text


def test_the_saving_is_shown_for_other_spreads_and_cold_shares(client):
    make_run({"slow": costing(10, cold_ms=30_000), "fast": costing(5, cold_ms=10_000)}, rounds=6)
    page = client.get("/tax/", TEN_SECONDS_OF_MODEL | {"rollouts": 2, "gpus": 10, "price": 3})
    rows = rows_of(page, "sensitivity")
    by_spread, by_cold_share = ([row.split()[-2:] for row in part] for part in (rows[:5], rows[5:]))
    assert by_spread[0] == by_cold_share[0] == ["25.0%", "180"]
    assert by_cold_share[-1] == ["50.0%", "360"]
    # The slowest of two lognormal waits with a spread of 0.5 lasts 12.62 s.
    assert by_spread[2][0] == f"{5 / 22.62:.1%}"


def test_a_basis_without_cold_starts_takes_that_sweep_from_one_with_them(client):
    make_run({"slow": 900, "fast": 100}, ["warm", "cold", Case("episode")], rounds=2)
    page = client.get("/tax/")
    assert "cold, from the results of warm" in text_of(page, "sensitivity")
    assert len(rows_of(page, "sensitivity")) == 5


def test_each_figure_leads_to_all_the_samples_behind_it(client):
    make_run({"slow": costing(10), "fast": costing(5)}, rounds=2)
    page = client.get("/tax/", {"cold_share": 0.1, "rollouts": 2, "gpus": 8, "price": 2})
    links = re.search(r'<section id="savings">.*?</tr>.*?</tr>', page.text, re.DOTALL)[0]
    tax, hours, _ = (client.get(url) for url in re.findall(r'class="figure" href="([^"]*)"', links))

    def listed(found):
        return sorted(re.search(r"(\w+) .*\b(warm|cold) ", row).groups() for row in rows_of(found, "sources"))

    assert listed(tax) == [("fast", "cold"), ("fast", "warm")]
    assert listed(hours) == [*listed(tax), ("slow", "cold"), ("slow", "warm")]
    assert {row["cache"] for row in csv_rows(client.get(link_of(tax, "Samples CSV")))} == {"warm", "cold"}
    statuses = [client.get("/samples/", {"series": ids}).status_code for ids in ("", "1.x", "9" * 18)]
    assert statuses == [302, 400, 404]


def test_with_no_model_time_the_slowest_backend_is_still_the_costliest(client):
    make_run({"slow": costing(10), "fast": costing(5)}, ["warm"], rounds=6)
    assert "If you use slow today" in text_of(client.get("/tax/?model_seconds=0"))
