"""What `envtax --help` prints."""

from django.core.management import get_commands, load_command_class

INTRODUCTION = """\
Usage: envtax COMMAND [--help]

envtax measures the environment tax: the share of an RL training step that is spent on sandboxes.

Start with one of these:
  envtax up          Measure the backends that can run on this host, and see the results in a browser.
  envtax audit PATH  See where your own training run's time went. Use --example if you have no logs yet."""

GROUPS = {
    "Measure": ("up", "doctor", "backend", "image", "measure", "capacity"),
    "Audit your own runs": ("audit", "job"),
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
    return "\n".join([*lines, "", "Django's own commands work too. To list them, run: envtax help"])


def _line(name: str) -> str:
    first_sentence = str(load_command_class("dashboard", name).help).partition(". ")[0].removesuffix(".")
    return f"  {name.replace('_', '-'):9} {first_sentence}"
