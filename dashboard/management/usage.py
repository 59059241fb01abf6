"""What `envtax --help` prints."""

import re

from django.core.management import get_commands, load_command_class

INTRODUCTION = """\
Usage: envtax COMMAND [--help]

envtax measures the environment tax: the share of an RL training step that is spent on sandboxes.

Start with one of these:
  envtax up          Measure the backends that can run here, and see the results in a browser.
  envtax audit PATH  See where your own training run's time went. With no logs yet, use --example."""

CLOSING = """\
Results go to standard output, and progress to standard error. Invalid input prints one line for
each error, and exits with status 2. The ID of a run or a job can be shortened to any unique prefix.
Django's own commands work too. To list them, run: envtax help"""

GROUPS = {
    "Measure": ("up", "doctor", "backend", "image", "measure", "capacity"),
    "Audit your own runs": ("audit", "plan", "job"),
    "Read the results": ("tax", "report", "compare", "claims"),
    "Share and import results": ("export", "import", "upload", "publish"),
}
OTHERS = "Run an installation"


def usage() -> str:
    ours = sorted(name for name, app in get_commands().items() if app == "dashboard")
    grouped = {name for names in GROUPS.values() for name in names}
    lines = [INTRODUCTION]
    for heading, names in {**GROUPS, OTHERS: [name for name in ours if name not in grouped]}.items():
        lines += ["", f"{heading}:", *(_line(name) for name in names if name in ours)]
    return "\n".join([*lines, "", CLOSING])


def _line(name: str) -> str:
    first_sentence = re.split(r"\.(?:\s|$)", str(load_command_class("dashboard", name).help))[0]
    return f"  {name.replace('_', '-'):9} {first_sentence}"
