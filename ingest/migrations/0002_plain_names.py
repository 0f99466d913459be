"""Renames a field in Python only: its column keeps its name."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("ingest", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("inboxitem", "puts", "version"),
                migrations.AlterField("inboxitem", "version", models.IntegerField(default=1, db_column="puts")),
            ]
        )
    ]
