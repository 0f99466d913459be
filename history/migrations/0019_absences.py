import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("history", "0018_unproven_reruns"),
    ]

    operations = [
        migrations.AddField(
            model_name="report", name="unnamed_retries", field=models.IntegerField(default=0)
        ),
        migrations.AddField(
            model_name="dailyrollup",
            name="unnamed_exceptions",
            field=models.BinaryField(default=b""),
        ),
        migrations.AlterField(
            model_name="test",
            name="state",
            field=models.TextField(
                choices=[
                    ("flaky", "flaky"),
                    ("broken", "broken"),
                    ("resolved", "resolved"),
                    ("skipped", "skipped"),
                    ("removed", "removed"),
                    ("healthy", "healthy"),
                ],
                default="healthy",
            ),
        ),
        migrations.CreateModel(
            name="StoredAbsence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "reason",
                    models.TextField(
                        choices=[("not_added", "not_added"), ("skipped", "skipped"), ("removed", "removed")]
                    ),
                ),
                ("since", models.DateTimeField(null=True)),
                ("until", models.DateTimeField(null=True)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="absences",
                        to="history.repository",
                    ),
                ),
                (
                    "test",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="absences",
                        to="history.test",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TestEdit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("happening", models.SmallIntegerField()),
                ("path", models.TextField()),
                ("subject", models.TextField()),
                (
                    "diff",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="test_edits",
                        to="history.storeddiff",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="test_edits",
                        to="history.repository",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["repository", "subject"], name="test_edit_subject")],
            },
        ),
    ]
