import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Allowance",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        help_text="A keyed digest: no address is stored.", max_length=64, unique=True
                    ),
                ),
                ("used", models.PositiveIntegerField(default=0)),
                ("ends_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Backend",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=100,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[^-@\\s\\x00-\\x1f\\x7f]([^@\\x00-\\x1f\\x7f]*[^@\\s\\x00-\\x1f\\x7f])?\\Z",
                                'A name has no "@" or control character, no space at either end, and does not start with "-".',
                            )
                        ],
                    ),
                ),
                ("driver", models.CharField(max_length=100)),
                ("options", models.JSONField(blank=True, default=dict, help_text="Without secrets.")),
                ("encrypted_secrets", models.TextField(blank=True, editable=False)),
                ("built_in", models.BooleanField(default=False, editable=False)),
                (
                    "trusted",
                    models.BooleanField(
                        default=True,
                        help_text="Off for a visitor's backend, which may reach only public addresses.",
                    ),
                ),
                (
                    "system",
                    models.CharField(
                        blank=True, help_text="The system behind it, such as AgentENV.", max_length=100
                    ),
                ),
                (
                    "attested",
                    models.BooleanField(
                        default=False, help_text="Staff vouch that this backend is that system itself."
                    ),
                ),
                (
                    "hardware",
                    models.CharField(
                        blank=True,
                        help_text="For a remote backend, as its owner declares it.",
                        max_length=200,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("checked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "problem",
                    models.TextField(blank=True, editable=False, help_text="Why it failed its last check."),
                ),
                ("remedy", models.TextField(blank=True, editable=False)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="NamedProfile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=60, unique=True)),
                ("slug", models.SlugField(help_text="Names it in the calculator’s address.", unique=True)),
                ("description", models.CharField(blank=True, help_text="What it assumes.", max_length=300)),
                (
                    "turns",
                    models.PositiveIntegerField(
                        default=20,
                        help_text="In a rollout.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                    ),
                ),
                (
                    "model_seconds",
                    models.FloatField(
                        default=2,
                        help_text="Of generation, a turn.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(3600),
                        ],
                    ),
                ),
                (
                    "spread",
                    models.FloatField(
                        default=0.5,
                        help_text="Deviation of a rollout’s model time over its mean.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(5),
                        ],
                    ),
                ),
                (
                    "train_seconds",
                    models.FloatField(
                        default=0,
                        help_text="An iteration.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(86400),
                        ],
                        verbose_name="training seconds",
                    ),
                ),
                (
                    "rollouts",
                    models.PositiveIntegerField(
                        default=1,
                        help_text="That wait for each other. 1 is asynchronous.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100000),
                        ],
                    ),
                ),
                (
                    "cold_share",
                    models.FloatField(
                        default=0,
                        help_text="Of starts, from 0 to 1.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                    ),
                ),
            ],
            options={
                "verbose_name": "workload profile",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "holder",
                    models.CharField(
                        help_text="Public: uploaded runs are credited to this name.", max_length=200
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("used_at", models.DateTimeField(editable=False, null=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
            ],
            options={
                "verbose_name": "API token",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("host", models.CharField(max_length=255, unique=True)),
                ("version", models.CharField(max_length=50)),
                (
                    "problems",
                    models.JSONField(
                        default=dict, help_text="By backend: why it cannot run here, or a blank."
                    ),
                ),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("stopped", models.BooleanField(default=False)),
            ],
            options={
                "ordering": ["host"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("measured", "measured"),
                            ("uploaded", "uploaded"),
                            ("imported", "imported"),
                        ],
                        default="measured",
                        max_length=10,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                            ("interrupted", "Interrupted"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=12,
                    ),
                ),
                ("error", models.TextField(blank=True, help_text="Why it did not finish.")),
                ("request", models.JSONField(blank=True, default=dict, help_text="What was asked for.")),
                ("recorded_conditions", models.JSONField(blank=True, default=dict)),
                ("credit", models.TextField(blank=True, help_text="Who made an uploaded or imported run.")),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "pruned_at",
                    models.DateTimeField(
                        blank=True, help_text="When its raw samples were dropped.", null=True
                    ),
                ),
                (
                    "host",
                    models.CharField(
                        blank=True, help_text="The host that must run it, or that did.", max_length=255
                    ),
                ),
                (
                    "installation",
                    models.CharField(blank=True, help_text="The data folder that ran it.", max_length=16),
                ),
                (
                    "needs_sweep",
                    models.BooleanField(default=False, help_text="Its sandboxes are not known to be gone."),
                ),
                ("heartbeat_at", models.DateTimeField(blank=True, null=True)),
                ("cancel_requested", models.BooleanField(default=False)),
                ("activity", models.CharField(blank=True, help_text="What it is doing now.", max_length=300)),
                ("rounds_done", models.PositiveIntegerField(default=0)),
                ("rounds_planned", models.PositiveIntegerField(default=0)),
            ],
            options={
                "ordering": ["-created_at"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(
                            ("status", "running"), models.Q(("installation", ""), _negated=True)
                        ),
                        fields=("host",),
                        name="one_run_at_a_time_on_a_host",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Participant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=100)),
                ("driver", models.CharField(blank=True, max_length=100)),
                ("options", models.JSONField(blank=True, default=dict, help_text="Without secrets.")),
                (
                    "family",
                    models.CharField(
                        blank=True,
                        choices=[("reference", "reference"), ("real", "real")],
                        help_text="Blank where an imported file does not say.",
                        max_length=10,
                    ),
                ),
                (
                    "system",
                    models.CharField(
                        blank=True, help_text="What it is, or what it imitates.", max_length=100
                    ),
                ),
                ("attested", models.BooleanField(default=False)),
                ("recorded_facts", models.JSONField(blank=True, default=dict)),
                ("problem", models.TextField(blank=True, help_text="Why it could not run.")),
                ("remedy", models.TextField(blank=True)),
                ("teardown_verified", models.BooleanField(default=False)),
                (
                    "backend",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="participants",
                        to="measurements.backend",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="participants",
                        to="measurements.run",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("request", models.JSONField(default=dict, editable=False, help_text="As in a run.")),
                ("host", models.CharField(blank=True, help_text="Blank for any host.", max_length=255)),
                (
                    "every_minutes",
                    models.PositiveIntegerField(
                        default=60,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(527040),
                        ],
                        verbose_name="minutes between runs",
                    ),
                ),
                (
                    "next_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="In UTC.", verbose_name="next run"
                    ),
                ),
                ("enabled", models.BooleanField(default=True)),
                (
                    "problem",
                    models.TextField(
                        blank=True, editable=False, help_text="Why its last turn queued no run."
                    ),
                ),
                (
                    "last_run",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="measurements.run",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Series",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scenario", models.CharField(max_length=20)),
                ("cache", models.CharField(default="warm", max_length=4)),
                ("concurrency", models.PositiveIntegerField(default=1)),
                ("variant", models.CharField(blank=True, max_length=40)),
                (
                    "unsupported",
                    models.TextField(blank=True, help_text="Why the backend cannot do this case."),
                ),
                (
                    "unsupported_metrics",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text="Reasons by metric, where it can do only part of the case.",
                    ),
                ),
                ("stored_summary", models.JSONField(blank=True, null=True)),
                (
                    "participant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="series",
                        to="measurements.participant",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "series",
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="StoredSample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("trial", models.IntegerField()),
                ("metric", models.CharField(max_length=20)),
                ("status", models.CharField(max_length=8)),
                ("duration_ms", models.FloatField(null=True)),
                ("round", models.IntegerField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
                ("lost_ms", models.FloatField(null=True)),
                ("bytes_fetched", models.BigIntegerField(null=True)),
                ("bytes_published", models.BigIntegerField(null=True)),
                ("late_ms", models.FloatField(null=True)),
                ("memory_bytes", models.BigIntegerField(null=True)),
                ("reward", models.FloatField(null=True)),
                ("image", models.TextField(blank=True)),
                ("command", models.TextField(blank=True)),
                ("output", models.TextField(blank=True)),
                (
                    "series",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="samples",
                        to="measurements.series",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Submission",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("link_digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "waiting for approval"),
                            ("approved", "approved, to be checked"),
                            ("failed", "failed its check"),
                            ("passed", "passed its check"),
                            ("declined", "declined"),
                            ("withdrawn", "withdrawn"),
                        ],
                        db_index=True,
                        default="pending",
                        max_length=10,
                    ),
                ),
                (
                    "revision",
                    models.PositiveIntegerField(
                        default=0,
                        help_text="Moves with each change, so that a decision or a check fits what it saw.",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("name", models.CharField(max_length=100)),
                ("system", models.CharField(blank=True, max_length=100)),
                ("driver", models.CharField(max_length=100)),
                ("options", models.JSONField(default=dict, help_text="Without secrets.")),
                (
                    "encrypted_secrets",
                    models.TextField(blank=True, editable=False, help_text="Until the backend has them."),
                ),
                ("cpus", models.FloatField(verbose_name="CPUs of a sandbox")),
                ("memory_mb", models.PositiveIntegerField(verbose_name="memory of a sandbox (MiB)")),
                ("hardware", models.CharField(blank=True, max_length=140)),
                ("suite", models.CharField(max_length=100)),
                ("contact", models.CharField(blank=True, help_text="Never public.", max_length=200)),
                (
                    "reason",
                    models.TextField(blank=True, help_text="Of the last decision. The submitter reads it."),
                ),
                (
                    "approved_name",
                    models.CharField(
                        blank=True, help_text="Earlier results under this name are its own.", max_length=100
                    ),
                ),
                (
                    "claimed_by",
                    models.CharField(blank=True, help_text="The host that is checking it.", max_length=255),
                ),
                ("claimed_at", models.DateTimeField(blank=True, null=True)),
                ("findings", models.JSONField(blank=True, default=list)),
                ("problem", models.TextField(blank=True)),
                ("remedy", models.TextField(blank=True)),
                ("runs_queued", models.PositiveIntegerField(default=0)),
                (
                    "backend",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="measurements.backend",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="measurements.run",
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.AddConstraint(
            model_name="participant",
            constraint=models.UniqueConstraint(fields=("run", "name"), name="one_name_per_run"),
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.CheckConstraint(
                condition=models.Q(("every_minutes__gte", 1)), name="schedule_has_an_interval"
            ),
        ),
        migrations.AddConstraint(
            model_name="series",
            constraint=models.UniqueConstraint(
                fields=("participant", "scenario", "cache", "concurrency", "variant"),
                name="one_series_per_case",
            ),
        ),
        migrations.AddIndex(
            model_name="storedsample",
            index=models.Index(fields=["series", "trial"], name="samples_by_trial"),
        ),
        migrations.AddConstraint(
            model_name="storedsample",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("duration_ms__gte", 0), ("duration_ms__isnull", False), ("status", "ok")),
                    models.Q(("duration_ms__isnull", True), ("status__in", ["failed", "timeout"])),
                    _connector="OR",
                ),
                name="only_success_has_a_duration",
            ),
        ),
    ]
