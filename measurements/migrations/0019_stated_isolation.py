from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("measurements", "0018_commands_per_turn"),
    ]

    operations = [
        migrations.AddField(
            model_name="backend",
            name="isolation",
            field=models.CharField(
                blank=True,
                choices=[
                    ("none", "none"),
                    ("shared-kernel", "shared-kernel"),
                    ("user-space-kernel", "user-space-kernel"),
                    ("virtual-machine", "virtual-machine"),
                ],
                db_default="",
                help_text="Optional. Recommendations use it where envtax cannot find the isolation out itself.",
                max_length=20,
            ),
        ),
    ]
