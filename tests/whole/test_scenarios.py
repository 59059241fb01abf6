"""One round of each scenario that needs a mechanism, on reference backends that have it."""

import os

import pytest

SUITE = """
version = 1
execs = 1
[scenarios]
burst = { warm = [3], cold = [3] }
steady = { rates = [10], window_seconds = 0.3 }
state = {}
episode = {}
update = {}
quota = { iterations = 20000, idle_seconds = 0 }
boot = {}
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="dsec-style needs root")
def test_every_case_has_a_result_or_a_reason(installation, library, tmp_path):
    installation.share_images(library)
    (tmp_path / "all.toml").write_text(SUITE)
    backends = ("process", "dsec-style", "weenv-style")
    installation.run("measure", *backends, "--suite", tmp_path / "all.toml", "--trials", "1")

    summary, samples = installation.export("--summary"), installation.export()
    assert {row["error"] for row in samples} == {""}
    assert len({(row["backend"], row["scenario"], row["cache"], row["variant"]) for row in summary}) == 3 * 11
    assert all(row["median_ms"] or row["not_supported"] for row in summary)
    measured = {
        name: {row["scenario"] for row in summary if row["backend"] == name and row["median_ms"]}
        for name in backends
    }
    assert measured["process"] == {"burst", "steady"}
    assert measured["dsec-style"] == {"burst", "steady", "state", "episode", "update"}
    assert measured["weenv-style"] >= {"burst", "steady", "episode", "update"}

    def values(column, **wanted):
        chosen = [row for row in samples if wanted.items() <= row.items()]
        return [float(row[column]) for row in chosen if row[column]]

    assert values("reward", metric="verify") == [1] * 4
    assert all(size > 0 for size in values("bytes_published", metric="publish"))
    for name in backends[1:]:
        assert sum(values("bytes_fetched", backend=name, scenario="burst", cache="cold")) > 0
        assert sum(values("bytes_fetched", backend=name, scenario="episode", cache="warm")) == 0
        assert sum(values("bytes_fetched", backend=name, scenario="episode", cache="cold")) > 0
        assert len(values("memory_bytes", backend=name, scenario="burst")) == 6
