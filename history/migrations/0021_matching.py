import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('history', '0020_suite_entries'),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='failuremode',
            name='way_of_failing',
        ),
        migrations.AddField(
            model_name='failuremode',
            name='matches',
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name='failuremode',
            name='other_fingerprint_ids',
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name='failuremode',
            name='template',
            field=models.TextField(default=''),
        ),
        migrations.AddField(
            model_name='storeddiff',
            name='renamed_files',
            field=models.TextField(default=''),
        ),
        migrations.AlterField(
            model_name='failuremode',
            name='test',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='failure_modes', to='history.test'),
        ),
        migrations.AddIndex(
            model_name='storeddiff',
            index=models.Index(condition=models.Q(renamed_files__gt=""), fields=['repository'], name='diff_with_renames'),
        ),
    ]
