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
            name='Credential',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('token', 'Token'), ('app', 'App')], max_length=10, unique=True)),
                ('github_id', models.BigIntegerField()),
                ('name', models.TextField()),
                ('sealed_secret', models.TextField()),
                ('sealed_webhook_secret', models.TextField(default='')),
            ],
        ),
        migrations.CreateModel(
            name='InstallationToken',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('installation_id', models.BigIntegerField(unique=True)),
                ('sealed_token', models.TextField()),
                ('expires_at', models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name='Quota',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=60, unique=True)),
                ('limit', models.IntegerField(null=True)),
                ('remaining', models.IntegerField(null=True)),
                ('resets_at', models.DateTimeField(null=True)),
                ('paused_until', models.DateTimeField(null=True)),
                ('strikes', models.SmallIntegerField(default=0)),
                ('next_write_at', models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Connection',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('installation_id', models.BigIntegerField(null=True)),
                ('since', models.DateTimeField()),
                ('backfill_started_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('backfill_runs', models.IntegerField(default=0)),
                ('synced_at', models.DateTimeField(null=True)),
                ('webhook_at', models.DateTimeField(null=True)),
                ('next_poll_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('next_sweep_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('runs_etag', models.TextField(default='')),
                ('pulls_etag', models.TextField(default='')),
                ('pulls_listed_to', models.DateTimeField(null=True)),
                ('missing_permissions', models.JSONField(default=list)),
                ('problem', models.TextField(default='')),
                ('repository', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='connection', to='history.repository')),
            ],
        ),
        migrations.CreateModel(
            name='InboxItem',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=40)),
                ('key', models.CharField(max_length=250)),
                ('payload', models.JSONField(default=dict)),
                ('priority', models.SmallIntegerField(choices=[(0, 'Live'), (10, 'Summary'), (20, 'Failed Jobs'), (30, 'Tracked Jobs'), (40, 'Spare')], default=0)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('due_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('puts', models.IntegerField(default=1)),
                ('attempts', models.IntegerField(default=0)),
                ('lease', models.CharField(default='', max_length=32)),
                ('leased_until', models.DateTimeField(null=True)),
                ('error', models.TextField(default='')),
                ('parked_at', models.DateTimeField(null=True)),
                ('repository', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='history.repository')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Chunk',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('file', models.IntegerField()),
                ('data', models.BinaryField()),
                ('item', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='chunks', to='ingest.inboxitem')),
            ],
        ),
        migrations.CreateModel(
            name='RefusedFile',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(max_length=40)),
                ('key', models.CharField(max_length=250)),
                ('payload', models.JSONField(null=True)),
                ('name', models.TextField()),
                ('reason', models.TextField()),
                ('at', models.DateTimeField(auto_now_add=True)),
                ('repository', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='refused_files', to='history.repository')),
            ],
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64, unique=True)),
                ('ending', models.CharField(max_length=4)),
                ('label', models.CharField(default='', max_length=100)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('last_used_on', models.DateField(null=True)),
                ('repository', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='tokens', to='history.repository')),
            ],
        ),
        migrations.CreateModel(
            name='FetchedArtifact',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('github_id', models.BigIntegerField()),
                ('family', models.CharField(max_length=200)),
                ('held_report', models.BooleanField()),
                ('repository', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='history.repository')),
                ('run', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='history.run')),
            ],
            options={
                'indexes': [models.Index(fields=['repository', 'family', 'held_report'], name='ingest_fetc_reposit_a4192c_idx')],
                'constraints': [models.UniqueConstraint(models.F('run'), models.F('github_id'), name='fetched_artifact')],
            },
        ),
        migrations.AddIndex(
            model_name='inboxitem',
            index=models.Index(fields=['priority', 'repository', 'id'], name='inboxitem_order'),
        ),
        migrations.AddConstraint(
            model_name='inboxitem',
            constraint=models.UniqueConstraint(models.F('kind'), models.F('key'), name='inboxitem_key'),
        ),
        migrations.AddIndex(
            model_name='refusedfile',
            index=models.Index(fields=['kind', 'key'], name='ingest_refu_kind_29e0da_idx'),
        ),
    ]
