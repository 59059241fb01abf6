import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("claims", "0004_transfers_and_parts_of_a_start"),
    ]

    operations = [
        migrations.AddField(
            model_name="claimtest",
            name="figure_only",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Show our figure beside the publisher's and give no verdict. Tick this if we measure a different quantity, if the claim is only a figure, or if the test could not fail.",
            ),
        ),
        migrations.AddField(
            model_name="historicalclaimtest",
            name="figure_only",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Show our figure beside the publisher's and give no verdict. Tick this if we measure a different quantity, if the claim is only a figure, or if the test could not fail.",
            ),
        ),
        migrations.AddField(
            model_name="installed",
            name="digest",
            field=models.CharField(
                db_default="", help_text="Identifies the version last shipped.", max_length=64
            ),
        ),
        migrations.AlterField(
            model_name="claim",
            name="difference",
            field=models.TextField(
                blank=True,
                help_text="How our quantity and conditions differ from the publisher's.",
                verbose_name="how ours differs",
            ),
        ),
        migrations.AlterField(
            model_name="claim",
            name="retraction",
            field=models.TextField(
                blank=True,
                help_text="Readers see this in place of the claim.",
                verbose_name="why it was retracted",
            ),
        ),
        migrations.AlterField(
            model_name="claim",
            name="slug",
            field=models.SlugField(
                help_text="Identifies the claim in its URL and in downloads.", max_length=80, unique=True
            ),
        ),
        migrations.AlterField(
            model_name="claim",
            name="statement",
            field=models.CharField(help_text="The claim in one sentence, in your own words.", max_length=300),
        ),
        migrations.AlterField(
            model_name="claim",
            name="system",
            field=models.CharField(
                help_text="The system that the claim is about. Spell it as its backends do.", max_length=100
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="backend",
            field=models.CharField(
                blank=True, help_text="Leave blank for any backend of the claim's system.", max_length=100
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="baseline",
            field=models.CharField(
                blank=True,
                help_text="Leave blank to compare two caches or variants of one backend.",
                max_length=100,
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="concurrency",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Leave blank for the highest that was measured.",
                null=True,
                validators=[django.core.validators.MinValueValidator(1)],
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="kind",
            field=models.CharField(
                choices=[
                    ("threshold", "a measure against a threshold"),
                    ("ratio", "a ratio: the baseline's median over the backend's"),
                    ("tax", "a share of an iteration"),
                    ("sum", "parts that must add up"),
                    ("spread", "the slowest real backend's median over the fastest's (no verdict)"),
                    ("jobs", "a share of the time in published jobs (no verdict)"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="measure",
            field=models.CharField(
                blank=True,
                choices=[
                    ("startup", "startup"),
                    ("create", "create"),
                    ("exec", "exec"),
                    ("teardown", "teardown"),
                    ("pause", "pause"),
                    ("resume", "resume"),
                    ("resume_call", "resume_call"),
                    ("snapshot", "snapshot"),
                    ("fork", "fork"),
                    ("step", "step"),
                    ("verify", "verify"),
                    ("publish", "publish"),
                    ("upload", "upload"),
                    ("download", "download"),
                    ("small_upload", "small_upload"),
                    ("small_download", "small_download"),
                    ("large_output", "large_output"),
                    ("schedule", "schedule"),
                    ("pull", "pull"),
                    ("container_start", "container_start"),
                    ("trial", "a whole trial's time"),
                    ("batch", "a whole batch's time"),
                    ("bytes_fetched", "bytes fetched"),
                    ("bytes_published", "bytes published"),
                    ("image_share", "share of the image fetched"),
                    ("tax", "environment tax"),
                    ("startup_share", "startup's share of an iteration"),
                    ("model_share", "share of time spent waiting for the model"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="other_end",
            field=models.FloatField(
                blank=True,
                help_text="If the claim gives a range, its other end. It is shown but not tested.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="parts",
            field=models.JSONField(
                blank=True, default=list, help_text="For a sum: the numbers to add, such as [2, 3]."
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="profile",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text='For a share: changes to the default workload, such as {"turns": 30}.',
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="value",
            field=models.FloatField(
                blank=True,
                help_text="In milliseconds or bytes, a share as a fraction of 1, or the total of a sum. A ratio is always the baseline over the backend: 2 means twice as fast, and 0.5 means twice as slow. Leave a ratio blank if the claim gives only a direction.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="claimtest",
            name="wording",
            field=models.CharField(
                blank=True,
                help_text="The publisher's figure in words, such as “up to 45×”. It is shown in place of the value.",
                max_length=60,
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaim",
            name="difference",
            field=models.TextField(
                blank=True,
                help_text="How our quantity and conditions differ from the publisher's.",
                verbose_name="how ours differs",
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaim",
            name="retraction",
            field=models.TextField(
                blank=True,
                help_text="Readers see this in place of the claim.",
                verbose_name="why it was retracted",
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaim",
            name="slug",
            field=models.SlugField(
                help_text="Identifies the claim in its URL and in downloads.", max_length=80
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaim",
            name="statement",
            field=models.CharField(help_text="The claim in one sentence, in your own words.", max_length=300),
        ),
        migrations.AlterField(
            model_name="historicalclaim",
            name="system",
            field=models.CharField(
                help_text="The system that the claim is about. Spell it as its backends do.", max_length=100
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="backend",
            field=models.CharField(
                blank=True, help_text="Leave blank for any backend of the claim's system.", max_length=100
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="baseline",
            field=models.CharField(
                blank=True,
                help_text="Leave blank to compare two caches or variants of one backend.",
                max_length=100,
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="concurrency",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="Leave blank for the highest that was measured.",
                null=True,
                validators=[django.core.validators.MinValueValidator(1)],
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="kind",
            field=models.CharField(
                choices=[
                    ("threshold", "a measure against a threshold"),
                    ("ratio", "a ratio: the baseline's median over the backend's"),
                    ("tax", "a share of an iteration"),
                    ("sum", "parts that must add up"),
                    ("spread", "the slowest real backend's median over the fastest's (no verdict)"),
                    ("jobs", "a share of the time in published jobs (no verdict)"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="measure",
            field=models.CharField(
                blank=True,
                choices=[
                    ("startup", "startup"),
                    ("create", "create"),
                    ("exec", "exec"),
                    ("teardown", "teardown"),
                    ("pause", "pause"),
                    ("resume", "resume"),
                    ("resume_call", "resume_call"),
                    ("snapshot", "snapshot"),
                    ("fork", "fork"),
                    ("step", "step"),
                    ("verify", "verify"),
                    ("publish", "publish"),
                    ("upload", "upload"),
                    ("download", "download"),
                    ("small_upload", "small_upload"),
                    ("small_download", "small_download"),
                    ("large_output", "large_output"),
                    ("schedule", "schedule"),
                    ("pull", "pull"),
                    ("container_start", "container_start"),
                    ("trial", "a whole trial's time"),
                    ("batch", "a whole batch's time"),
                    ("bytes_fetched", "bytes fetched"),
                    ("bytes_published", "bytes published"),
                    ("image_share", "share of the image fetched"),
                    ("tax", "environment tax"),
                    ("startup_share", "startup's share of an iteration"),
                    ("model_share", "share of time spent waiting for the model"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="other_end",
            field=models.FloatField(
                blank=True,
                help_text="If the claim gives a range, its other end. It is shown but not tested.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="parts",
            field=models.JSONField(
                blank=True, default=list, help_text="For a sum: the numbers to add, such as [2, 3]."
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="profile",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text='For a share: changes to the default workload, such as {"turns": 30}.',
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="value",
            field=models.FloatField(
                blank=True,
                help_text="In milliseconds or bytes, a share as a fraction of 1, or the total of a sum. A ratio is always the baseline over the backend: 2 means twice as fast, and 0.5 means twice as slow. Leave a ratio blank if the claim gives only a direction.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="historicalclaimtest",
            name="wording",
            field=models.CharField(
                blank=True,
                help_text="The publisher's figure in words, such as “up to 45×”. It is shown in place of the value.",
                max_length=60,
            ),
        ),
        migrations.AlterField(
            model_name="historicalsource",
            name="commit",
            field=models.CharField(
                blank=True,
                max_length=64,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[0-9a-f]{7,64}\\Z", "Give a commit hash, because a branch or tag can move."
                    )
                ],
            ),
        ),
        migrations.AlterField(
            model_name="historicalsource",
            name="read",
            field=models.CharField(
                choices=[
                    ("primary", "read in the publisher's own paper, repository or thread"),
                    ("transcribed", "read in a third party's transcription, without its figures"),
                    ("secondary", "known from others' digests; the original was not read"),
                ],
                max_length=12,
                verbose_name="how it was read",
            ),
        ),
        migrations.AlterField(
            model_name="historicalsource",
            name="says",
            field=models.TextField(
                blank=True,
                help_text="In your own words. Required for another report.",
                verbose_name="what it says",
            ),
        ),
        migrations.AlterField(
            model_name="historicalsource",
            name="url",
            field=models.CharField(
                blank=True,
                help_text="The URL of the document, or of the repository that contains the file.",
                max_length=500,
                validators=[django.core.validators.URLValidator(schemes=["http", "https"])],
                verbose_name="address",
            ),
        ),
        migrations.AlterField(
            model_name="source",
            name="commit",
            field=models.CharField(
                blank=True,
                max_length=64,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[0-9a-f]{7,64}\\Z", "Give a commit hash, because a branch or tag can move."
                    )
                ],
            ),
        ),
        migrations.AlterField(
            model_name="source",
            name="read",
            field=models.CharField(
                choices=[
                    ("primary", "read in the publisher's own paper, repository or thread"),
                    ("transcribed", "read in a third party's transcription, without its figures"),
                    ("secondary", "known from others' digests; the original was not read"),
                ],
                max_length=12,
                verbose_name="how it was read",
            ),
        ),
        migrations.AlterField(
            model_name="source",
            name="says",
            field=models.TextField(
                blank=True,
                help_text="In your own words. Required for another report.",
                verbose_name="what it says",
            ),
        ),
        migrations.AlterField(
            model_name="source",
            name="url",
            field=models.CharField(
                blank=True,
                help_text="The URL of the document, or of the repository that contains the file.",
                max_length=500,
                validators=[django.core.validators.URLValidator(schemes=["http", "https"])],
                verbose_name="address",
            ),
        ),
    ]
