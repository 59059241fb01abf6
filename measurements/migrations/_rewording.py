"""An operation for migrations that change only what a field says to people."""

from typing import Any

from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState


class Reword(Operation):
    """`AlterField` would rebuild every related model for each field, which slows every first start."""

    def __init__(self, model_name: str, name: str, **wording: Any) -> None:
        self.model_name, self.name, self.wording = model_name, name, wording

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        fields = state.models[app_label, self.model_name].fields
        _, _, arguments, options = fields[self.name].deconstruct()
        fields[self.name] = type(fields[self.name])(*arguments, **options | self.wording)

    def database_forwards(self, *arguments: Any, **options: Any) -> None:
        """No column changes."""

    database_backwards = database_forwards

    def describe(self) -> str:
        return f"Reword field {self.name} on {self.model_name}"
