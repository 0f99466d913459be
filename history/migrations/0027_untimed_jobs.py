from django.db import migrations, models


def count_untimed_jobs(apps, schema_editor):
    """Have the days rebuilt on which flakes may have cost a job of unknown length."""
    database = schema_editor.connection.alias
    rollups = apps.get_model("history", "DailyRollup").objects.using(database).filter(flaky_runs__gt=0)
    updates = apps.get_model("history", "PendingUpdate").objects.using(database)
    jobs = apps.get_model("history", "Job").objects.using(database)

    # A day past retention can't be rebuilt, so this estimate stays.
    rollups.filter(seconds_lost=0).update(untimed_jobs=models.F("flaky_runs"))

    with_uploads = jobs.filter(github_id=None).values("variant__repository")
    outdated = rollups.filter(models.Q(seconds_lost=0) | models.Q(repository__in=with_uploads))
    for repository_id, day in outdated.values_list("repository", "day").distinct():
        updates.create(repository_id=repository_id, day=day)


class Migration(migrations.Migration):

    dependencies = [
        ('history', '0026_reword'),
    ]

    operations = [
        migrations.AddField(
            model_name='dailyrollup',
            name='untimed_jobs',
            field=models.IntegerField(default=0),
        ),
        migrations.RunPython(count_untimed_jobs, migrations.RunPython.noop),
    ]
