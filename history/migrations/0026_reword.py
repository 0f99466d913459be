"""Brings stored titles and reasons into line with today's wording. No fingerprint changes."""

from django.db import migrations


def reword(apps, schema_editor):
    database = schema_editor.connection.alias
    for model in ("Fingerprint", "Cluster"):
        rows = apps.get_model("history", model).objects.using(database)
        rows.filter(title="This test hung").update(title="This test timed out")

    # Summarising then judges every failure again.
    updates = apps.get_model("history", "PendingUpdate").objects.using(database)
    for repository in apps.get_model("history", "Repository").objects.using(database):
        updates.create(repository=repository, is_everything=True)


class Migration(migrations.Migration):
    dependencies = [("history", "0025_background_work")]

    operations = [migrations.RunPython(reword, migrations.RunPython.noop)]
