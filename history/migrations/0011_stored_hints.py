"""Adds stored hints, and an index for reading a part of a branch's commits."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('history', '0010_pass_summaries'),
    ]

    operations = [
        migrations.CreateModel(
            name='StoredHints',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('stamp', models.TextField(default='')),
                ('covers_until', models.DateTimeField(null=True)),
                ('content', models.JSONField(default=dict)),
                ('cluster', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='history.cluster')),
                ('repository', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='stored_hints', to='history.repository')),
                ('test', models.OneToOneField(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='history.test')),
            ],
        ),
        migrations.AddIndex(
            model_name="commit",
            index=models.Index(fields=["repository", "branch", "landed_at"], name="commit_order"),
        ),
    ]
