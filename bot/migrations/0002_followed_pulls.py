from django.db import migrations


def follow_pulls(apps, schema_editor):
    """The bot goes on following each pull request on which it has published something."""
    database = schema_editor.connection.alias
    pulls = apps.get_model("history", "PullRequest").objects.using(database)
    for name in ("Comment", "Publication"):
        published = apps.get_model("bot", name).objects.using(database)
        pulls.filter(pk__in=published.values("pull")).update(is_followed=True)


class Migration(migrations.Migration):
    dependencies = [("bot", "0001_initial"), ("history", "0014_followed_pulls")]

    operations = [migrations.RunPython(follow_pulls, migrations.RunPython.noop)]
