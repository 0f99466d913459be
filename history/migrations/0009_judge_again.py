from django.db import migrations


def judge_again(apps, schema_editor):
    """Stored verdicts follow older rules, and their reasons quote counts that nothing else shows."""
    database = schema_editor.connection.alias
    updates = apps.get_model("history", "PendingUpdate").objects.using(database)
    for repository in apps.get_model("history", "Repository").objects.using(database):
        updates.create(repository=repository, is_everything=True)


class Migration(migrations.Migration):
    dependencies = [("history", "0008_events")]

    operations = [migrations.RunPython(judge_again, migrations.RunPython.noop)]
