"""The redaction rules have grown, so what is stored must be redacted again.

That may take long, so this only asks for it. `history.stored_secrets` does the work.
"""

from django.db import migrations, models


def start_redaction(apps, schema_editor):
    database = schema_editor.connection.alias
    pending = apps.get_model("history", "PendingRedaction").objects.using(database)
    pending.delete()  # one that an earlier release left unfinished must start over
    # A new database stays empty, or `restore` would refuse it.
    if apps.get_model("history", "Repository").objects.using(database).exists():
        pending.create()


class Migration(migrations.Migration):

    dependencies = [
        ("history", "0006_unfinished_runs"),
    ]

    operations = [
        migrations.CreateModel(
            name="PendingRedaction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.IntegerField(default=0)),
                ("last_id", models.BigIntegerField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="fingerprint",
            name="has_changed_text",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="fingerprint",
            index=models.Index(fields=["version", "has_changed_text"], name="fingerprint_outdated"),
        ),
        migrations.RunPython(start_redaction, migrations.RunPython.noop),
    ]
