import django.core.validators
import django.db.models.deletion
import simple_history.models
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("measurements", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "slug",
                    models.SlugField(
                        help_text="Its address, and its name in the ledger.", max_length=80, unique=True
                    ),
                ),
                (
                    "system",
                    models.CharField(
                        help_text="What it is about, spelled as on attested backends.", max_length=100
                    ),
                ),
                ("publisher", models.CharField(blank=True, help_text="Who made the claim.", max_length=100)),
                ("statement", models.CharField(help_text="One sentence, in our words.", max_length=300)),
                (
                    "conditions",
                    models.TextField(blank=True, help_text="What the publisher measured, and on what."),
                ),
                (
                    "difference",
                    models.TextField(
                        blank=True,
                        help_text="One sentence on how our test's conditions differ from those.",
                        verbose_name="how ours differs",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("draft", "Draft"), ("published", "Published"), ("retracted", "Retracted")],
                        default="draft",
                        max_length=10,
                    ),
                ),
                (
                    "retraction",
                    models.TextField(
                        blank=True,
                        help_text="Shown at its address in place of the claim.",
                        verbose_name="why it was retracted",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Installed",
            fields=[
                ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Assessment",
            fields=[
                (
                    "claim",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="assessment",
                        serialize=False,
                        to="claims.claim",
                    ),
                ),
                ("stored_judgement", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="ClaimTest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("threshold", "a measure against a threshold"),
                            ("ratio", "a ratio: the baseline's median over the backend's"),
                            ("tax", "a share of an iteration"),
                            ("sum", "parts that must add up"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "measure",
                    models.CharField(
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
                            ("trial", "a whole trial's time"),
                            ("bytes_fetched", "bytes fetched"),
                            ("bytes_published", "bytes published"),
                            ("image_share", "share of the image fetched"),
                            ("tax", "environment tax"),
                            ("startup_share", "startup's share of an iteration"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "statistic",
                    models.CharField(
                        choices=[("median", "median"), ("p95", "p95"), ("p99", "p99")],
                        default="median",
                        max_length=6,
                    ),
                ),
                (
                    "side",
                    models.CharField(
                        choices=[("below", "below"), ("above", "above")], default="below", max_length=5
                    ),
                ),
                (
                    "value",
                    models.FloatField(
                        blank=True,
                        help_text="In milliseconds or bytes; a share as a fraction of 1; a sum's total.",
                        null=True,
                    ),
                ),
                (
                    "other_end",
                    models.FloatField(
                        blank=True, help_text="Of a claimed range. Shown, not judged.", null=True
                    ),
                ),
                (
                    "wording",
                    models.CharField(
                        blank=True, help_text="Their figure, if the value misleads.", max_length=60
                    ),
                ),
                (
                    "scenario",
                    models.CharField(
                        choices=[
                            ("warm", "warm"),
                            ("cold", "cold"),
                            ("burst", "burst"),
                            ("steady", "steady"),
                            ("state", "state"),
                            ("episode", "episode"),
                            ("update", "update"),
                            ("quota", "quota"),
                            ("boot", "boot"),
                        ],
                        default="warm",
                        max_length=20,
                    ),
                ),
                (
                    "cache",
                    models.CharField(
                        choices=[("warm", "warm"), ("cold", "cold")], default="warm", max_length=4
                    ),
                ),
                (
                    "concurrency",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Blank for the highest measured.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                ("variant", models.CharField(blank=True, max_length=40)),
                (
                    "backend",
                    models.CharField(
                        blank=True, help_text="Blank for any backend of the claim's system.", max_length=100
                    ),
                ),
                (
                    "baseline",
                    models.CharField(blank=True, help_text="Blank for the same backend.", max_length=100),
                ),
                (
                    "baseline_cache",
                    models.CharField(blank=True, choices=[("warm", "warm"), ("cold", "cold")], max_length=4),
                ),
                ("baseline_variant", models.CharField(blank=True, max_length=40)),
                (
                    "inside_server",
                    models.BooleanField(default=False, help_text="The publisher timed it inside the server."),
                ),
                (
                    "profile",
                    models.JSONField(
                        blank=True, default=dict, help_text='For a share, such as {"turns": 30}.'
                    ),
                ),
                ("parts", models.JSONField(blank=True, default=list, help_text="For a sum, such as [2, 3].")),
                (
                    "claim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tests", to="claims.claim"
                    ),
                ),
            ],
            options={
                "verbose_name": "test",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="HistoricalClaim",
            fields=[
                (
                    "id",
                    models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID"),
                ),
                (
                    "slug",
                    models.SlugField(help_text="Its address, and its name in the ledger.", max_length=80),
                ),
                (
                    "system",
                    models.CharField(
                        help_text="What it is about, spelled as on attested backends.", max_length=100
                    ),
                ),
                ("publisher", models.CharField(blank=True, help_text="Who made the claim.", max_length=100)),
                ("statement", models.CharField(help_text="One sentence, in our words.", max_length=300)),
                (
                    "conditions",
                    models.TextField(blank=True, help_text="What the publisher measured, and on what."),
                ),
                (
                    "difference",
                    models.TextField(
                        blank=True,
                        help_text="One sentence on how our test's conditions differ from those.",
                        verbose_name="how ours differs",
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("draft", "Draft"), ("published", "Published"), ("retracted", "Retracted")],
                        default="draft",
                        max_length=10,
                    ),
                ),
                (
                    "retraction",
                    models.TextField(
                        blank=True,
                        help_text="Shown at its address in place of the claim.",
                        verbose_name="why it was retracted",
                    ),
                ),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(
                        choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1
                    ),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical claim",
                "verbose_name_plural": "historical claims",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalClaimTest",
            fields=[
                (
                    "id",
                    models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID"),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("threshold", "a measure against a threshold"),
                            ("ratio", "a ratio: the baseline's median over the backend's"),
                            ("tax", "a share of an iteration"),
                            ("sum", "parts that must add up"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "measure",
                    models.CharField(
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
                            ("trial", "a whole trial's time"),
                            ("bytes_fetched", "bytes fetched"),
                            ("bytes_published", "bytes published"),
                            ("image_share", "share of the image fetched"),
                            ("tax", "environment tax"),
                            ("startup_share", "startup's share of an iteration"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "statistic",
                    models.CharField(
                        choices=[("median", "median"), ("p95", "p95"), ("p99", "p99")],
                        default="median",
                        max_length=6,
                    ),
                ),
                (
                    "side",
                    models.CharField(
                        choices=[("below", "below"), ("above", "above")], default="below", max_length=5
                    ),
                ),
                (
                    "value",
                    models.FloatField(
                        blank=True,
                        help_text="In milliseconds or bytes; a share as a fraction of 1; a sum's total.",
                        null=True,
                    ),
                ),
                (
                    "other_end",
                    models.FloatField(
                        blank=True, help_text="Of a claimed range. Shown, not judged.", null=True
                    ),
                ),
                (
                    "wording",
                    models.CharField(
                        blank=True, help_text="Their figure, if the value misleads.", max_length=60
                    ),
                ),
                (
                    "scenario",
                    models.CharField(
                        choices=[
                            ("warm", "warm"),
                            ("cold", "cold"),
                            ("burst", "burst"),
                            ("steady", "steady"),
                            ("state", "state"),
                            ("episode", "episode"),
                            ("update", "update"),
                            ("quota", "quota"),
                            ("boot", "boot"),
                        ],
                        default="warm",
                        max_length=20,
                    ),
                ),
                (
                    "cache",
                    models.CharField(
                        choices=[("warm", "warm"), ("cold", "cold")], default="warm", max_length=4
                    ),
                ),
                (
                    "concurrency",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Blank for the highest measured.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                ("variant", models.CharField(blank=True, max_length=40)),
                (
                    "backend",
                    models.CharField(
                        blank=True, help_text="Blank for any backend of the claim's system.", max_length=100
                    ),
                ),
                (
                    "baseline",
                    models.CharField(blank=True, help_text="Blank for the same backend.", max_length=100),
                ),
                (
                    "baseline_cache",
                    models.CharField(blank=True, choices=[("warm", "warm"), ("cold", "cold")], max_length=4),
                ),
                ("baseline_variant", models.CharField(blank=True, max_length=40)),
                (
                    "inside_server",
                    models.BooleanField(default=False, help_text="The publisher timed it inside the server."),
                ),
                (
                    "profile",
                    models.JSONField(
                        blank=True, default=dict, help_text='For a share, such as {"turns": 30}.'
                    ),
                ),
                ("parts", models.JSONField(blank=True, default=list, help_text="For a sum, such as [2, 3].")),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(
                        choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1
                    ),
                ),
                (
                    "claim",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="claims.claim",
                    ),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical test",
                "verbose_name_plural": "historical tests",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalPin",
            fields=[
                (
                    "id",
                    models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID"),
                ),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(
                        choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1
                    ),
                ),
                (
                    "claim",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="claims.claim",
                    ),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="measurements.run",
                    ),
                ),
            ],
            options={
                "verbose_name": "historical pinned run",
                "verbose_name_plural": "historical pinned runs",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="HistoricalSource",
            fields=[
                (
                    "id",
                    models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name="ID"),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("claim", "makes the claim"), ("report", "another report")],
                        default="claim",
                        max_length=10,
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("document", "a document or thread"),
                            ("file", "a file and line at a commit"),
                            ("command", "a command with its output"),
                        ],
                        default="document",
                        max_length=10,
                    ),
                ),
                ("title", models.CharField(max_length=200)),
                (
                    "read",
                    models.CharField(
                        choices=[
                            ("primary", "read in the publisher's own repository or thread"),
                            ("transcribed", "read in a third party's transcription, without its figures"),
                            ("secondary", "known from others' digests; the original was not read"),
                        ],
                        max_length=12,
                        verbose_name="how it was read",
                    ),
                ),
                (
                    "url",
                    models.CharField(
                        blank=True,
                        help_text="Of the document, or of the repository that holds the file.",
                        max_length=500,
                        validators=[django.core.validators.URLValidator(schemes=["http", "https"])],
                        verbose_name="address",
                    ),
                ),
                ("section", models.CharField(blank=True, max_length=100)),
                (
                    "says",
                    models.TextField(
                        blank=True,
                        help_text="In our words. A report needs this.",
                        verbose_name="what it says",
                    ),
                ),
                (
                    "commit",
                    models.CharField(
                        blank=True,
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[0-9a-f]{7,64}\\Z", "Give a commit's hash: a branch or tag can move."
                            )
                        ],
                    ),
                ),
                ("path", models.CharField(blank=True, max_length=300)),
                (
                    "line",
                    models.PositiveIntegerField(
                        blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                ("command", models.TextField(blank=True, help_text="Shown as text. envtax never runs it.")),
                ("output", models.TextField(blank=True)),
                ("history_id", models.AutoField(primary_key=True, serialize=False)),
                ("history_date", models.DateTimeField(db_index=True)),
                ("history_change_reason", models.CharField(max_length=100, null=True)),
                (
                    "history_type",
                    models.CharField(
                        choices=[("+", "Created"), ("~", "Changed"), ("-", "Deleted")], max_length=1
                    ),
                ),
                (
                    "claim",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="claims.claim",
                    ),
                ),
                (
                    "history_user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "historical source",
                "verbose_name_plural": "historical sources",
                "ordering": ("-history_date", "-history_id"),
                "get_latest_by": ("history_date", "history_id"),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("claim", "makes the claim"), ("report", "another report")],
                        default="claim",
                        max_length=10,
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("document", "a document or thread"),
                            ("file", "a file and line at a commit"),
                            ("command", "a command with its output"),
                        ],
                        default="document",
                        max_length=10,
                    ),
                ),
                ("title", models.CharField(max_length=200)),
                (
                    "read",
                    models.CharField(
                        choices=[
                            ("primary", "read in the publisher's own repository or thread"),
                            ("transcribed", "read in a third party's transcription, without its figures"),
                            ("secondary", "known from others' digests; the original was not read"),
                        ],
                        max_length=12,
                        verbose_name="how it was read",
                    ),
                ),
                (
                    "url",
                    models.CharField(
                        blank=True,
                        help_text="Of the document, or of the repository that holds the file.",
                        max_length=500,
                        validators=[django.core.validators.URLValidator(schemes=["http", "https"])],
                        verbose_name="address",
                    ),
                ),
                ("section", models.CharField(blank=True, max_length=100)),
                (
                    "says",
                    models.TextField(
                        blank=True,
                        help_text="In our words. A report needs this.",
                        verbose_name="what it says",
                    ),
                ),
                (
                    "commit",
                    models.CharField(
                        blank=True,
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[0-9a-f]{7,64}\\Z", "Give a commit's hash: a branch or tag can move."
                            )
                        ],
                    ),
                ),
                ("path", models.CharField(blank=True, max_length=300)),
                (
                    "line",
                    models.PositiveIntegerField(
                        blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)]
                    ),
                ),
                ("command", models.TextField(blank=True, help_text="Shown as text. envtax never runs it.")),
                ("output", models.TextField(blank=True)),
                (
                    "claim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="sources", to="claims.claim"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Citation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=71)),
                (
                    "claim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="citations",
                        to="claims.claim",
                    ),
                ),
                (
                    "series",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="citations",
                        to="measurements.series",
                    ),
                ),
            ],
            options={
                "ordering": ["series_id"],
                "constraints": [
                    models.UniqueConstraint(fields=("claim", "series"), name="one_citation_per_series")
                ],
            },
        ),
        migrations.CreateModel(
            name="Pin",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "claim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="pins", to="claims.claim"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="pins",
                        to="measurements.run",
                    ),
                ),
            ],
            options={
                "verbose_name": "pinned run",
                "ordering": ["id"],
                "constraints": [models.UniqueConstraint(fields=("claim", "run"), name="one_pin_per_run")],
            },
        ),
    ]
