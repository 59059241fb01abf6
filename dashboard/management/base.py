"""The base of our commands, whose help is plain text that can be searched and fits a terminal."""

from typing import Any

from django_typer.management import TyperCommand, TyperCommandMeta

from dashboard.presentation.terminal import Part, as_text


class _PlainHelp(TyperCommandMeta):
    """django-typer takes the mode as a keyword of each class, and a subclass does not inherit it."""

    def __new__(cls, name: str, bases: tuple[type, ...], attributes: dict[str, Any]) -> Any:
        return super().__new__(cls, name, bases, attributes, rich_markup_mode=None)


class EnvtaxCommand(TyperCommand, metaclass=_PlainHelp):
    suppressed_base_arguments = {
        *("verbosity", "version", "settings", "pythonpath", "traceback"),
        *("no_color", "force_color", "skip_checks"),
    }

    def write(self, *parts: Part, details: bool = False) -> None:
        self.stdout.write(as_text(parts, details))
