from django.db import migrations, models


def judge_again(apps, schema_editor):
    """Summarising then gives the stored failures their leans."""
    database = schema_editor.connection.alias
    updates = apps.get_model("history", "PendingUpdate").objects.using(database)
    for repository in apps.get_model("history", "Repository").objects.using(database):
        updates.create(repository=repository, is_everything=True)


class Migration(migrations.Migration):

    dependencies = [
        ('history', '0016_roots'),
    ]

    operations = [
        migrations.AddField(
            model_name='failure',
            name='lean',
            field=models.TextField(choices=[("yours", "yours"), ("unclear", "unclear"), ("not_yours", "not_yours")], default=''),
        ),
        migrations.AlterField(
            model_name='event',
            name='kind',
            field=models.TextField(choices=[('verdict_changed', 'Verdict Changed'), ('lean_changed', 'Lean Changed'), ('state_changed', 'State Changed'), ('quarantine_expired', 'Quarantine Expired')]),
        ),
        migrations.RunPython(judge_again, migrations.RunPython.noop),
    ]
