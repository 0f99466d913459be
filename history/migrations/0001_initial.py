import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.db import migrations, models

import analysis.results
import analysis.stats.words


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("is_complete", models.BooleanField(default=True)),
                ("conclusion", models.TextField(default="")),
                ("started_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(db_index=True, null=True)),
                ("is_red", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Failure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "cause",
                    models.TextField(
                        choices=[
                            (analysis.results.Cause["TEST"], analysis.results.Cause["TEST"]),
                            (analysis.results.Cause["TIMEOUT"], analysis.results.Cause["TIMEOUT"]),
                            (analysis.results.Cause["OOM"], analysis.results.Cause["OOM"]),
                            (analysis.results.Cause["NETWORK"], analysis.results.Cause["NETWORK"]),
                            (analysis.results.Cause["DISK"], analysis.results.Cause["DISK"]),
                            (analysis.results.Cause["DEPENDENCY"], analysis.results.Cause["DEPENDENCY"]),
                            (analysis.results.Cause["BUILD"], analysis.results.Cause["BUILD"]),
                            (analysis.results.Cause["LINT"], analysis.results.Cause["LINT"]),
                            (analysis.results.Cause["RUNNER"], analysis.results.Cause["RUNNER"]),
                            (analysis.results.Cause["CANCELLED"], analysis.results.Cause["CANCELLED"]),
                            (analysis.results.Cause["UNKNOWN"], analysis.results.Cause["UNKNOWN"]),
                        ]
                    ),
                ),
                ("passed_on_retry", models.BooleanField(default=False)),
                ("failed_tries", models.IntegerField(default=1)),
                ("at", models.DateTimeField()),
                ("is_counted", models.BooleanField(default=False)),
                ("is_flake", models.BooleanField(default=False)),
                ("is_first_try", models.BooleanField(default=True)),
                (
                    "verdict",
                    models.TextField(
                        choices=[
                            (
                                analysis.stats.words.Verdict["UNKNOWN"],
                                analysis.stats.words.Verdict["UNKNOWN"],
                            ),
                            (
                                analysis.stats.words.Verdict["INFRASTRUCTURE"],
                                analysis.stats.words.Verdict["INFRASTRUCTURE"],
                            ),
                            (
                                analysis.stats.words.Verdict["KNOWN_FLAKE"],
                                analysis.stats.words.Verdict["KNOWN_FLAKE"],
                            ),
                            (
                                analysis.stats.words.Verdict["BROKEN_ON_BASE"],
                                analysis.stats.words.Verdict["BROKEN_ON_BASE"],
                            ),
                            (
                                analysis.stats.words.Verdict["NEW_FLAKE"],
                                analysis.stats.words.Verdict["NEW_FLAKE"],
                            ),
                            (analysis.stats.words.Verdict["NEW"], analysis.stats.words.Verdict["NEW"]),
                        ],
                        default="",
                    ),
                ),
                ("grounds", models.JSONField(default=dict)),
                ("packed_text", models.BinaryField(default=b"")),
                ("packed_excerpt", models.BinaryField(default=b"")),
            ],
        ),
        migrations.CreateModel(
            name="Cluster",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("note", models.TextField(default="")),
                ("issue_url", models.TextField(default="")),
                ("fix_sha", models.CharField(default="", max_length=64)),
                ("never_excuse", models.BooleanField(default=False)),
                ("name", models.TextField(default="")),
                ("title", models.TextField(default="")),
                (
                    "merged_into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="absorbed",
                        to="history.cluster",
                    ),
                ),
                (
                    "first_failure",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="history.failure",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Fingerprint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=40)),
                ("version", models.SmallIntegerField()),
                ("is_pinned", models.BooleanField(default=False)),
                ("is_generic", models.BooleanField(default=False)),
                ("exception", models.TextField(default="")),
                ("title", models.TextField(default="")),
                ("parts", models.JSONField(default=list)),
                ("features", models.JSONField(default=dict)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="fingerprints",
                        to="history.cluster",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="failure",
            name="fingerprint",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="failures",
                to="history.fingerprint",
            ),
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("github_id", models.BigIntegerField(null=True)),
                ("name", models.TextField()),
                ("conclusion", models.TextField(default="")),
                (
                    "stop",
                    models.TextField(
                        choices=[
                            ("", "None"),
                            ("timeout", "Timeout"),
                            ("runner", "Runner"),
                            ("dismissed", "Dismissed"),
                        ],
                        default="",
                    ),
                ),
                ("failed_step", models.TextField(default="")),
                ("started_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField()),
                ("runner_name", models.TextField(default="")),
                ("runner_host", models.TextField(default="")),
                ("os", models.TextField(default="")),
                ("image_version", models.TextField(default="")),
                ("tested_sha", models.CharField(default="", max_length=64)),
                ("artifact_ids", models.JSONField(default=list)),
                (
                    "log",
                    models.TextField(
                        choices=[("unread", "Unread"), ("read", "Read"), ("missing", "Missing")],
                        default="unread",
                    ),
                ),
                (
                    "coverage",
                    models.SmallIntegerField(
                        choices=[(0, "Named Only"), (1, "Others Passed"), (2, "Others Assumed")], default=0
                    ),
                ),
                ("is_incident", models.BooleanField(default=False)),
                ("is_red", models.BooleanField(default=False)),
                (
                    "attempt",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="history.attempt",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="failure",
            name="job",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="failures", to="history.job"
            ),
        ),
        migrations.CreateModel(
            name="NeighbourKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(db_index=True, max_length=40)),
                (
                    "fingerprint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="neighbour_keys",
                        to="history.fingerprint",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("digest", models.CharField(max_length=64)),
                ("is_log", models.BooleanField(default=False)),
                ("error", models.TextField(default="")),
                ("cases", models.IntegerField(default=0)),
                ("others_passed", models.BooleanField(default=False)),
                ("tries", models.BinaryField(default=b"")),
                ("line_hashes", models.BinaryField(default=b"")),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reports",
                        to="history.job",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="failure",
            name="report",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="failures",
                to="history.report",
            ),
        ),
        migrations.CreateModel(
            name="Repository",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("full_name", models.CharField(max_length=200)),
                ("github_id", models.BigIntegerField(null=True, unique=True)),
                ("default_branch", models.TextField(default="main")),
                ("web_url", models.TextField(default="")),
                ("codeowners", models.TextField(default="")),
                ("is_public", models.BooleanField(default=False)),
                ("is_simulated", models.BooleanField(default=False)),
                ("comment_since", models.DateTimeField(null=True)),
                (
                    "rerun_mode",
                    models.TextField(
                        choices=[("off", "Off"), ("dry_run", "Dry Run"), ("on", "On")], default="off"
                    ),
                ),
                ("reruns_per_run", models.PositiveSmallIntegerField(default=1)),
                ("reruns_per_day", models.PositiveSmallIntegerField(default=20)),
                (
                    "check_mode",
                    models.TextField(
                        choices=[("off", "Off"), ("dry_run", "Dry Run"), ("on", "On")], default="off"
                    ),
                ),
                ("pruned_before", models.DateField(null=True)),
                ("added_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("full_name"), name="repository_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="PullRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("title", models.TextField(default="")),
                ("author", models.TextField(default="")),
                ("is_fork", models.BooleanField(default=False)),
                ("head_repository_id", models.BigIntegerField(null=True)),
                ("head_branch", models.TextField(default="")),
                ("head_sha", models.CharField(default="", max_length=64)),
                ("base_branch", models.TextField(default="")),
                ("merge_sha", models.CharField(default="", max_length=64)),
                ("opened_at", models.DateTimeField(null=True)),
                ("updated_at", models.DateTimeField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("merged_at", models.DateTimeField(null=True)),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pulls",
                        to="history.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="OutboxItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=40)),
                ("key", models.CharField(max_length=250)),
                ("payload", models.JSONField(default=dict)),
                (
                    "priority",
                    models.SmallIntegerField(
                        choices=[
                            (0, "Live"),
                            (10, "Summary"),
                            (20, "Failed Jobs"),
                            (30, "Tracked Jobs"),
                            (40, "Spare"),
                        ],
                        default=0,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("puts", models.IntegerField(default=1)),
                ("attempts", models.IntegerField(default=0)),
                ("lease", models.CharField(default="", max_length=32)),
                ("leased_until", models.DateTimeField(null=True)),
                ("error", models.TextField(default="")),
                ("parked_at", models.DateTimeField(null=True)),
                (
                    "repository",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="history.repository",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="fingerprint",
            name="repository",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="fingerprints",
                to="history.repository",
            ),
        ),
        migrations.AddField(
            model_name="failure",
            name="repository",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="failures",
                to="history.repository",
            ),
        ),
        migrations.CreateModel(
            name="Commit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("branch", models.TextField()),
                ("sha", models.CharField(max_length=64)),
                ("parent_sha", models.CharField(default="", max_length=64)),
                ("title", models.TextField(default="")),
                ("author", models.TextField(default="")),
                ("committed_at", models.DateTimeField()),
                ("landed_at", models.DateTimeField()),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="commits",
                        to="history.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ClusterKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=40)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="keys", to="history.cluster"
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="history.repository",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="cluster",
            name="repository",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="clusters", to="history.repository"
            ),
        ),
        migrations.CreateModel(
            name="Roster",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                ("ran", models.BinaryField()),
                ("skipped", models.BinaryField()),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rosters",
                        to="history.repository",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="roster",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="jobs",
                to="history.roster",
            ),
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=200)),
                ("from_github", models.BooleanField(default=False)),
                ("workflow", models.TextField(default="")),
                ("title", models.TextField(default="")),
                ("event", models.TextField(default="push")),
                ("sha", models.CharField(default="", max_length=64)),
                ("branch", models.TextField(default="")),
                ("is_fork", models.BooleanField(default=False)),
                ("is_tracked", models.BooleanField(default=False)),
                ("base_sha", models.CharField(default="", max_length=64)),
                ("created_at", models.DateTimeField()),
                ("received_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "pull",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="runs",
                        to="history.pullrequest",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="history.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Intervention",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("attempt_number", models.IntegerField()),
                (
                    "kind",
                    models.TextField(choices=[("gate", "Gate"), ("check", "Check"), ("rerun", "Rerun")]),
                ),
                ("is_dry_run", models.BooleanField(default=False)),
                ("passed", models.BooleanField()),
                ("reason", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="interventions",
                        to="history.repository",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="interventions",
                        to="history.run",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="attempt",
            name="run",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attempts",
                to="history.run",
            ),
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("workflow", models.TextField()),
                ("branch", models.TextField()),
                ("runs", models.IntegerField()),
                ("red_runs", models.IntegerField()),
                ("flaky_runs", models.IntegerField()),
                ("hidden_runs", models.IntegerField()),
                ("reruns", models.IntegerField()),
                ("seconds_lost", models.IntegerField()),
                ("test_runs", models.BinaryField()),
                ("unnamed_runs", models.JSONField()),
                ("failures", models.BinaryField()),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tallies",
                        to="history.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Test",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("note", models.TextField(default="")),
                ("issue_url", models.TextField(default="")),
                ("fix_sha", models.CharField(default="", max_length=64)),
                ("never_excuse", models.BooleanField(default=False)),
                ("key", models.TextField()),
                ("name", models.TextField()),
                ("file", models.TextField(default="")),
                ("classname", models.TextField(default="")),
                ("title", models.TextField(default="")),
                ("runner", models.TextField(default="")),
                (
                    "state",
                    models.TextField(
                        choices=[
                            (analysis.stats.words.State["FLAKY"], analysis.stats.words.State["FLAKY"]),
                            (analysis.stats.words.State["BROKEN"], analysis.stats.words.State["BROKEN"]),
                            (analysis.stats.words.State["RESOLVED"], analysis.stats.words.State["RESOLVED"]),
                            (analysis.stats.words.State["HEALTHY"], analysis.stats.words.State["HEALTHY"]),
                        ],
                        default=analysis.stats.words.State["HEALTHY"],
                    ),
                ),
                ("state_since", models.DateTimeField(null=True)),
                ("recheck_in", models.IntegerField(null=True)),
                (
                    "first_failure",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="history.failure",
                    ),
                ),
                (
                    "joined_to",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="aliases",
                        to="history.test",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tests",
                        to="history.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StaleMark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField(null=True)),
                ("day", models.DateField(null=True)),
                ("is_everything", models.BooleanField(default=False)),
                ("marked_at", models.DateTimeField(auto_now_add=True)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="stale_marks",
                        to="history.repository",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="history.run",
                    ),
                ),
                (
                    "test",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="history.test",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Quarantine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("owner", models.TextField()),
                ("reason", models.TextField()),
                ("by", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                ("released_at", models.DateTimeField(null=True)),
                ("released_by", models.TextField(default="")),
                (
                    "fingerprints",
                    models.ManyToManyField(related_name="quarantines", to="history.fingerprint"),
                ),
                (
                    "test",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="quarantines",
                        to="history.test",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="failure",
            name="test",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="failures",
                to="history.test",
            ),
        ),
        migrations.CreateModel(
            name="TriageAction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.TextField()),
                ("summary", models.TextField()),
                ("before", models.JSONField(default=dict)),
                ("by", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("undone_by", models.TextField(default="")),
                ("undone_at", models.DateTimeField(null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="triage_actions",
                        to="history.cluster",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="triage_actions",
                        to="history.repository",
                    ),
                ),
                (
                    "test",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="triage_actions",
                        to="history.test",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Variant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("workflow", models.TextField()),
                ("name", models.TextField()),
                ("is_matched", models.BooleanField(default=True)),
                ("known_tests", models.BinaryField(default=b"")),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="variants",
                        to="history.repository",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="job",
            name="variant",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="jobs", to="history.variant"
            ),
        ),
        migrations.CreateModel(
            name="Way",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("state", models.TextField()),
                ("failures", models.IntegerField()),
                ("flakes", models.IntegerField()),
                ("first_at", models.DateTimeField()),
                ("last_at", models.DateTimeField()),
                (
                    "fingerprint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="ways",
                        to="history.fingerprint",
                    ),
                ),
                (
                    "test",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="ways",
                        to="history.test",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Evidence",
            fields=[
                (
                    "failure",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="evidence",
                        serialize=False,
                        to="history.failure",
                    ),
                ),
                (
                    "proof",
                    models.TextField(
                        choices=[
                            (analysis.stats.words.Proof["RETRY"], analysis.stats.words.Proof["RETRY"]),
                            (analysis.stats.words.Proof["ATTEMPT"], analysis.stats.words.Proof["ATTEMPT"]),
                            (analysis.stats.words.Proof["COMMIT"], analysis.stats.words.Proof["COMMIT"]),
                            (analysis.stats.words.Proof["EPISODES"], analysis.stats.words.Proof["EPISODES"]),
                        ]
                    ),
                ),
                ("at", models.DateTimeField()),
                (
                    "passed_in",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="history.job",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="report",
            constraint=models.UniqueConstraint(models.F("job"), models.F("digest"), name="report_digest"),
        ),
        migrations.AddConstraint(
            model_name="pullrequest",
            constraint=models.UniqueConstraint(
                models.F("repository"), models.F("number"), name="pull_number"
            ),
        ),
        migrations.AddIndex(
            model_name="outboxitem",
            index=models.Index(fields=["priority", "repository", "id"], name="outboxitem_order"),
        ),
        migrations.AddConstraint(
            model_name="outboxitem",
            constraint=models.UniqueConstraint(models.F("kind"), models.F("key"), name="outboxitem_key"),
        ),
        migrations.AddConstraint(
            model_name="fingerprint",
            constraint=models.UniqueConstraint(
                models.F("repository"), models.F("key"), name="fingerprint_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="commit",
            constraint=models.UniqueConstraint(
                models.F("repository"), models.F("branch"), models.F("sha"), name="commit_on_branch"
            ),
        ),
        migrations.AddConstraint(
            model_name="clusterkey",
            constraint=models.UniqueConstraint(models.F("repository"), models.F("key"), name="cluster_key"),
        ),
        migrations.AddConstraint(
            model_name="roster",
            constraint=models.UniqueConstraint(
                models.F("repository"), models.F("digest"), name="roster_digest"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["repository", "created_at"], name="history_run_reposit_84f250_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["repository", "sha"], name="history_run_reposit_8172d3_idx"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(models.F("repository"), models.F("key"), name="run_key"),
        ),
        migrations.AddIndex(
            model_name="intervention",
            index=models.Index(fields=["repository", "at"], name="history_int_reposit_a24a25_idx"),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(models.F("run"), models.F("number"), name="attempt_number"),
        ),
        migrations.AddConstraint(
            model_name="tally",
            constraint=models.UniqueConstraint(
                models.F("repository"),
                models.F("day"),
                models.F("workflow"),
                models.F("branch"),
                name="tally_day",
            ),
        ),
        migrations.AddIndex(
            model_name="test",
            index=models.Index(fields=["repository", "state"], name="history_tes_reposit_099810_idx"),
        ),
        migrations.AddIndex(
            model_name="test",
            index=models.Index(fields=["repository", "recheck_in"], name="history_tes_reposit_0b98c3_idx"),
        ),
        migrations.AddConstraint(
            model_name="test",
            constraint=models.UniqueConstraint(models.F("repository"), models.F("key"), name="test_key"),
        ),
        migrations.AddIndex(
            model_name="failure",
            index=models.Index(fields=["repository", "at"], name="history_fai_reposit_4ac212_idx"),
        ),
        migrations.AddIndex(
            model_name="failure",
            index=models.Index(fields=["test", "at"], name="history_fai_test_id_a4882e_idx"),
        ),
        migrations.AddIndex(
            model_name="failure",
            index=models.Index(fields=["fingerprint", "at"], name="history_fai_fingerp_53f90c_idx"),
        ),
        migrations.AddConstraint(
            model_name="variant",
            constraint=models.UniqueConstraint(
                models.F("repository"),
                models.F("workflow"),
                models.F("name"),
                models.F("is_matched"),
                name="variant_name",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["variant", "finished_at"], name="history_job_variant_3c5eb4_idx"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(models.F("attempt"), models.F("key"), name="job_key"),
        ),
        migrations.AddConstraint(
            model_name="way",
            constraint=models.UniqueConstraint(
                models.F("test"), models.F("fingerprint"), name="way_of_failing"
            ),
        ),
    ]
