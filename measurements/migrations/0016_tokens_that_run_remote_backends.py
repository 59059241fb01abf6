from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("measurements", "0015_secrets_in_options"),
    ]

    operations = [
        migrations.AddField(
            model_name="token",
            name="runs_remote",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Lets it queue runs on remote backends, whose owners may be billed for each sandbox.",
            ),
        ),
    ]
