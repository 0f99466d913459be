import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('history', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Comment',
            fields=[
                ('pull', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='history.pullrequest')),
                ('github_id', models.BigIntegerField(null=True)),
                ('posting_since', models.DateTimeField(null=True)),
                ('digest', models.CharField(default='', max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name='Publication',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.TextField(choices=[('comment', 'Comment'), ('check', 'Check')])),
                ('github_id', models.BigIntegerField()),
                ('sha', models.CharField(max_length=64)),
                ('conclusion', models.TextField(default='')),
                ('text', models.TextField()),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('pull', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='history.pullrequest')),
            ],
        ),
        migrations.CreateModel(
            name='Rerun',
            fields=[
                ('attempt', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to='history.attempt')),
                ('state', models.TextField(choices=[('intended', 'Intended'), ('started', 'Started'), ('refused', 'Refused'), ('dry_run', 'Dry Run')])),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='history.repository')),
            ],
            options={
                'indexes': [models.Index(fields=['repository', 'at'], name='bot_rerun_reposit_a0a85c_idx')],
            },
        ),
    ]
