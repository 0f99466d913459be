"""The setting that re-runs probable flakes."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("history", "0017_leans"),
    ]

    operations = [
        migrations.AddField(
            model_name="repository",
            name="unproven_rerun_mode",
            field=models.TextField(
                choices=[("off", "Off"), ("dry_run", "Dry Run"), ("on", "On")], default="off"
            ),
        ),
    ]
