import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("measurements", "0017_steady_by_window"),
    ]

    operations = [
        migrations.AddField(
            model_name="namedprofile",
            name="commands_per_turn",
            field=models.FloatField(
                default=1,
                help_text="On average, so it can be a fraction.",
                validators=[
                    django.core.validators.MinValueValidator(0),
                    django.core.validators.MaxValueValidator(1000),
                ],
            ),
        ),
        migrations.AlterField(
            model_name="namedprofile",
            name="turns",
            field=models.PositiveIntegerField(
                default=20,
                help_text="A turn is one reply from the model.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(10000),
                ],
                verbose_name="turns per rollout",
            ),
        ),
    ]
