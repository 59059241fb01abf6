import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from django.db import migrations, models

from measurements.credential_search import credentials_in_environment
from measurements.encryption import decrypt, encrypt
from measurements.errors import InputError
from measurements.masking import PIECE_LENGTH
from measurements.option_secrets import masked_options, secrets_within, set_apart

MESSAGES = {
    "StoredSample": ("error", "output", "command"),
    "Participant": ("problem", "recorded_facts"),
    "Backend": ("problem", "conformance_problem", "findings"),
    "Run": ("error",),
}


def encrypt_them(apps: Any, schema_editor: Any) -> None:
    def rows(model: str) -> Any:
        return apps.get_model("measurements", model).objects.using(schema_editor.connection.alias)

    for secret in set(exposed_secrets(rows)):
        rows("ExposedSecret").create(encrypted=encrypt({"value": secret}))
    for row in (*rows("Backend"), *rows("Submission")):
        shown, whole = set_apart(row.options)
        if whole:
            with suppress(InputError):  # its other secrets, under another SECRET_KEY, must not be lost
                row.options, row.encrypted_secrets = shown, encrypt(decrypt(row.encrypted_secrets) | whole)
                row.save(update_fields=["options", "encrypted_secrets"])
    for options in distinct_options(rows("Participant")):
        if (shown := masked_options(options)) != options:
            rows("Participant").filter(options=options).update(options=shown)


def distinct_options(rows: Any) -> list[dict[str, Any]]:
    return list(rows.order_by().values_list("options", flat=True).distinct())


def exposed_secrets(rows: Callable[[str], Any]) -> Iterator[str]:
    """A visitor's backend is left out, or its owner could have chosen words to remove from every page."""
    trusted = rows("Backend").filter(trusted=True), rows("Participant").exclude(backend__trusted=False)
    for options in (options for each in trusted for options in distinct_options(each)):
        shown, whole = set_apart(options)
        for name, value in whole.items():
            yield from secrets_within(value, shown[name])
    for secret in credentials_in_environment(os.environ):
        if any(
            rows(model).filter(**{f"{field}__icontains": secret[:PIECE_LENGTH]}).exists()
            for model, fields in MESSAGES.items()
            for field in fields
        ):
            yield secret


class Migration(migrations.Migration):
    dependencies = [("measurements", "0014_images_checked")]

    operations = [
        migrations.CreateModel(
            name="ExposedSecret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("encrypted", models.TextField()),
            ],
        ),
        migrations.RunPython(encrypt_them, migrations.RunPython.noop),
    ]
