"""What commits and changes touched."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("history", "0014_followed_pulls"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredDiff",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha", models.CharField(max_length=64)),
                ("base_sha", models.CharField(default="", max_length=64)),
                ("is_complete", models.BooleanField()),
                ("file_names", models.TextField()),
                ("packed_files", models.BinaryField()),
                ("received_at", models.DateTimeField(auto_now_add=True)),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="diffs",
                        to="history.repository",
                    ),
                ),
                (
                    "run",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="history.run",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["repository", "sha"], name="diff_sha")],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("repository"),
                        models.F("sha"),
                        condition=models.Q(("run", None)),
                        name="diff_of_commit",
                    )
                ],
            },
        ),
    ]
