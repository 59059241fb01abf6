"""Whoever reads a page or an API reply has fields, so our flags appear there only in whole commands."""

import ast
import re
from pathlib import Path

import pytest
from django.core.management import get_commands, load_command_class
from django_typer.management import get_typer_command

from tests.support.staff import sign_in_browser

ROOT = Path(__file__).parents[2]
ONLY_IN_A_TERMINAL = (
    "dashboard/management/",
    "dashboard/presentation/jobs/replay_text.py",
    "dashboard/presentation/jobs/text.py",
    "dashboard/presentation/terminal.py",
    # No form takes hosts, Harbor's tasks, a job to replay or an image to add.
    "workers/runs/hosts/request.py",
    "workers/runs/harbor_tasks/",
    "workers/runs/replays/",
    "workers/images/normalize.py",
)
WHOLE_COMMAND = re.compile(r"\benvtax [^`<,;\n]*")


def our_flags():
    def of(command):
        yield from (flag for each in command.params for flag in each.opts if flag.startswith("--"))
        for each in getattr(command, "commands", {}).values():
            yield from of(each)

    ours = (load_command_class(app, name) for name, app in get_commands().items() if app == "dashboard")
    return {flag for each in ours for flag in of(get_typer_command(each.typer_app))}


def texts_in(path):
    """A template, or a module's strings without its docstrings. A value in an f-string becomes "X"."""
    if path.suffix == ".html":
        return [path.read_text()]
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    # Only the command line takes a suite's file.
    calls = (node for node in nodes if isinstance(node, ast.Call))
    of_a_suite = {call.args[0] for call in calls if getattr(call.func, "id", "") == "not_from_a_file"}
    joined = [node.values for node in nodes if isinstance(node, ast.JoinedStr)]
    alone = {
        node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }.difference(docstrings, of_a_suite, *joined)
    return [
        "".join(str(part.value) if isinstance(part, ast.Constant) else "X" for part in parts)
        for parts in [*joined, *([node] for node in alone)]
    ]


def test_no_sentence_outside_the_terminal_names_a_flag():
    flags = our_flags()
    assert {"--trials", "--set"} <= flags
    paths = [
        path for each in ("dashboard", "workers", "measurements") for path in ROOT.glob(f"{each}/**/*.py")
    ]
    found = [
        f"{path.relative_to(ROOT)}: {flag}"
        for path in [*paths, *ROOT.glob("templates/**/*.html")]
        if not str(path.relative_to(ROOT)).startswith(ONLY_IN_A_TERMINAL)
        for text in texts_in(path)
        if " " in text  # one word is an argument for some program
        for flag in re.findall(r"(?<![\w-])--[\w-]+", WHOLE_COMMAND.sub("", text))
        if flag in flags
    ]
    assert not found


@pytest.mark.django_db
def test_a_refused_import_names_the_forms_fields(live_server, page, admin_user, tmp_path):
    file = tmp_path / "timings.json"
    file.write_text('{"results": [{"command": "sleep 1", "times": [1.0]}]}')
    sign_in_browser(page, live_server, admin_user)
    page.goto(f"{live_server.url}/import/")
    for metric, field in [("", "“Metric”"), ("startup", "“Backend names”")]:
        page.get_by_label("File", exact=True).set_input_files(file)
        page.get_by_label("Metric").select_option(metric)
        with page.expect_navigation():
            page.get_by_role("button", name="Import").click()
        assert field in page.locator(".errorlist").inner_text()
