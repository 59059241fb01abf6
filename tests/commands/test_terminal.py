"""Every command fits a terminal, and ends with its answer."""

import re
from contextlib import suppress

import pytest
from django.core.management import call_command, get_commands, load_command_class
from django.core.management.base import CommandError
from rich.cells import cell_len

from dashboard.management.commands.doctor import described
from dashboard.management.usage import usage
from dashboard.presentation.table import Cell, Row, Table
from dashboard.presentation.terminal import as_text
from dashboard.presentation.text import cannot_run
from dashboard.presentation.timings.run_text import run_report
from dashboard.presentation.wrapping import wrap
from measurements.jobs.models import Job
from measurements.models import Backend, Run
from measurements.recorded.conditions import BackendFacts
from tests.support.capacity import store_search
from tests.support.factories import CONDITIONS, EVERY_CASE, KNOWN, Fake, make_run

pytestmark = pytest.mark.django_db

LONG, LONGEST = "a-backend-on-the-cluster-in-the-second-data-centre", "n" * 100
ERROR = "[bold]the \x1b[2Jengine refused " * 12 + "x" * 150 + " 容器没有启动" * 20
OURS = sorted(name for name, app in get_commands().items() if app == "dashboard")


def too_wide(text):
    return [line for line in text.splitlines() if cell_len(line) > 100 or not line.isprintable()]


def test_every_command_fits_on_a_crowded_board(capsys, tmp_path):
    crowd = KNOWN | {f"cloud-{number}": 50 * number for number in range(1, 7)}
    crowd |= {
        LONG: Fake(failure_rate=0.4, error=ERROR, facts=BackendFacts(emulated_cpu=True, leaked_sandboxes=3)),
        LONGEST: Fake(900),
        "dead": Fake(failure_rate=1, error=ERROR),
        "unable": Fake(problem=ERROR),
    }
    for name in (LONG, LONGEST):
        Backend.objects.create(
            name=name, driver="process", conformance_problem=ERROR, checked_at="2026-01-05T12:00Z"
        )
    run = make_run(crowd, ["warm", "cold", "episode", EVERY_CASE[2]], rounds=6, images=["one", LONG])
    search = store_search(LONG, 8)
    call_command("audit", "--example")
    Job.objects.update(name=ERROR[:200])
    job = Job.objects.get().short_id
    fleet = ("--rollouts", "256", "--gpus", "64", "--price", "2")
    for arguments in [
        *(
            ("tax", *more)
            for more in [(), fleet, (*fleet, "--details"), ("--job", job, "--per-minute", "900")]
        ),
        ("compare", LONG, LONGEST, "--scenario", "episode", "--details"),
        ("compare", "dead", "docker"),
        ("report", "--output", str(tmp_path / "report.html"), *fleet),
        *(("job", *more) for more in [("list",), ("show", job), ("publish", job)]),
        *(("backend", *more) for more in [("list",), ("drivers",), ("remove", LONGEST)]),
        *(("token", *more) for more in [("add", LONGEST), ("list",)]),
        ("image", "list"),
        ("claims", "refresh"),
        ("prune", "--older-than", "90d", "--dry-run"),
    ]:
        call_command(*arguments)
    printed = capsys.readouterr()
    reports = [run_report(each, details) for each in (run, search) for details in (False, True)]
    assert too_wide("\n".join([printed.out, printed.err, *reports])) == []


def test_import_and_the_checks_fit(command, capsys, tmp_path):
    make_run({LONG: Fake(), LONGEST: Fake()}, ["warm"], rounds=2)
    (samples := tmp_path / "samples.csv").write_text(command("export"))
    Run.objects.all().delete()
    start = f"sh -c 'echo {'it was refused ' * 15}; exit 1'"
    options = {"start": start, "exec": "true {command}", "stop": "true"}
    Backend.objects.create(name=LONGEST, driver="command", options=options)
    call_command("import", samples, "--credit", LONGEST)
    call_command("claims", "check", "--pages", "1")
    with pytest.raises(CommandError):
        call_command("backend", "check", LONGEST)
    printed = capsys.readouterr()
    assert "it was refused" in printed.out
    assert too_wide(printed.out + printed.err) == []


def test_doctor_fits_and_ends_with_its_count():
    report = {
        **{"version": "1", "home": "/data", "host": CONDITIONS.host.model_dump()},
        **{part: {"kind": "filesystem", "problem": ""} for part in ("database", "broker")},
        "backends": [
            {"backend": name, "can_run": not reason, "reason": reason, "remedy": reason}
            for name, reason in [(LONG, ERROR), ("docker", "")]
        ],
    }
    assert too_wide(described(report)) == []
    assert described(report).endswith("\n\n1 of 2 backends can run on this host.")


def test_help_fits_in_a_wide_terminal_too(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    monkeypatch.setattr("sys.argv", ["envtax"])
    paths = [[name] for name in OURS]
    for name in OURS:
        subcommands = load_command_class("dashboard", name).create_parser("envtax", name).tree.children
        paths += [[name, each] for each in subcommands]
    for path in paths:
        with suppress(SystemExit, CommandError):  # Typer ends the program after some of them
            call_command(*path, "--help")
    printed = capsys.readouterr().out
    assert printed.count("Usage:") == len(paths)
    assert too_wide(printed + usage()) == []


@pytest.mark.parametrize(
    "whole", ["`envtax backend sweep " + "a-backend " * 12 + "--forget`", "https://example.org/" + "t" * 100]
)
def test_what_is_meant_to_be_copied_stays_whole(whole):
    assert whole in [line.strip() for line in wrap(f"{'word ' * 15}{whole} and more")]


def test_a_remedy_is_not_broken_after_a_long_problem():
    lines = wrap(cannot_run("it is not here " * 4, "pip install 'envtax[kubernetes]'"))
    assert lines[1:] == ["  To fix it: pip install 'envtax[kubernetes]'"]


def test_grep_finds_every_figure_of_a_table_that_is_too_wide():
    figures = [f"{number}.00 ms" for number in range(100, 130)]
    rows = [Row(name, list(map(Cell, figures))) for name in (LONG, "short")]
    text = as_text([Table("", [f"column {number}" for number in range(30)], rows)])
    found = " ".join(line for line in text.splitlines() if line.startswith(LONG))
    assert re.findall(r"\d+\.00 ms", found) == figures
    assert too_wide(text) == []


def test_tax_is_a_short_table_and_then_the_recommendation(command):
    facts = BackendFacts(isolation="shared-kernel")
    backends = {name: Fake(ms, noise=0, facts=facts) for name, ms in {"slow": 900, "fast": 300}.items()}
    run = make_run(backends | {"ours": Fake(10, noise=0, family="reference")}, ["episode"], rounds=12)
    assert command("tax", "--current", "slow").splitlines() == [
        f"Environment tax under episode, from run {run}.",
        "Workload: 20 turns of 2 s model time, spread 0.5, 0 s of training, 1 rollout (asynchronous), "
        "0% cold",
        "  starts.",
        "",
        "The tax is a share of a rollout’s time. Overhead leaves out the task’s own work:",
        "backend  tax    95% interval    overhead    marks",
        "ours     0.3%   0.3% to 0.3%    under 0.1%  reference",
        "fast     7.1%   7.1% to 7.1%    6.9%",
        "slow     18.7%  18.7% to 18.7%  18.5%",
        "  reference: it is one of our own small reference backends, not a vendor’s system",
        "  Add --details to see every mark, with its cause.",
        "",
        "With slow, the environment takes 18.7% of a rollout’s time.",
        "Not recommended: ours (reference backend, not made for deployment).",
        "Switch from slow to fast: it would shorten a rollout’s time by 12.4% to 12.4%.",
    ]
