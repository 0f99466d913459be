import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('history', "0028_own_paths_in_queue"),
    ]

    operations = [
        migrations.AddField(
            model_name='cluster',
            name='named_after',
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='history.failure'),
        ),
        migrations.AddField(
            model_name='cluster',
            name='own_triage',
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name='failuremode',
            name='is_never_excused',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='fingerprint',
            name='fix_sha',
            field=models.CharField(default='', max_length=64),
        ),
    ]
