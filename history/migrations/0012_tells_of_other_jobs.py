"""A summary job that says what it sums up need not have waited for every other job."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("history", "0011_stored_hints")]

    operations = [
        migrations.AddField("report", "tells_of_other_jobs", models.BooleanField(default=False)),
    ]
