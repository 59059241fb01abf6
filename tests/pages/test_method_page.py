import pytest

from dashboard.pages.method import worked_example
from measurements.samples import METRICS, SCENARIOS


def test_the_worked_example_is_what_a_pencil_gives():
    alone, in_pairs, *_ = worked_example()
    slower_of_two = (1 * 1 + 3 * 2 + 5 * 3 + 7 * 4) / 16
    assert alone.tax == pytest.approx(2.5 / 12.5)
    assert in_pairs.tax == pytest.approx(slower_of_two / (10 + slower_of_two))


@pytest.mark.django_db
def test_the_page_explains_every_metric_and_scenario_and_shows_the_example(client):
    text = client.get("/method/").text
    assert [name for name in (*METRICS, *SCENARIOS) if f"<code>{name}</code>" not in text] == []
    assert all(figure in text for figure in ("20.0%", "23.8%", "17.0%"))
    assert "neither the strength of isolation nor the soundness of a verifier" in text
