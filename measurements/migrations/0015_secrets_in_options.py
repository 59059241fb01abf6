from contextlib import suppress
from typing import Any

from django.db import migrations

from measurements.encryption import decrypt, encrypt
from measurements.errors import InputError
from measurements.option_secrets import masked_options, set_apart


def encrypt_them(apps: Any, schema_editor: Any) -> None:
    def rows(model: str) -> Any:
        return apps.get_model("measurements", model).objects.using(schema_editor.connection.alias)

    for row in (*rows("Backend"), *rows("Submission")):
        shown, whole = set_apart(row.options)
        if whole:
            with suppress(InputError):  # its other secrets, under another SECRET_KEY, must not be lost
                row.options, row.encrypted_secrets = shown, encrypt(decrypt(row.encrypted_secrets) | whole)
                row.save(update_fields=["options", "encrypted_secrets"])
    for options in list(rows("Participant").order_by().values_list("options", flat=True).distinct()):
        if (shown := masked_options(options)) != options:
            rows("Participant").filter(options=options).update(options=shown)


class Migration(migrations.Migration):
    dependencies = [
        ("measurements", "0014_images_checked"),
    ]

    operations = [
        migrations.RunPython(encrypt_them, migrations.RunPython.noop),
    ]
