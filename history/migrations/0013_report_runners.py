"""The check run needs to know whose report it has, since some leave out failures."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("history", "0012_tells_of_other_jobs")]

    operations = [
        migrations.AddField("report", "runners", models.JSONField(default=list)),
    ]
