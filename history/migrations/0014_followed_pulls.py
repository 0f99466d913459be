from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("history", "0013_report_runners")]

    operations = [migrations.AddField("pullrequest", "is_followed", models.BooleanField(default=False))]
