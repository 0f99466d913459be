import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("history", "0007_redact_again"),
    ]

    operations = [
        migrations.AddField(
            model_name="quarantine",
            name="is_expiry_noticed",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("verdict_changed", "Verdict Changed"),
                            ("state_changed", "State Changed"),
                            ("quarantine_expired", "Quarantine Expired"),
                        ]
                    ),
                ),
                ("old", models.TextField(default="")),
                ("new", models.TextField(default="")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "failure",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="history.failure",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="history.repository",
                    ),
                ),
                (
                    "test",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="history.test",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["repository", "at"], name="history_eve_reposit_52020b_idx")],
            },
        ),
    ]
