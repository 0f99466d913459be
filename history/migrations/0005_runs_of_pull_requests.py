"""Corrects stored runs that were put on the wrong branch, or not joined to their pull request."""

from django.db import migrations
from django.db.models import Q

from history.store.branches import shared_targets


def correct_runs(apps, schema_editor):
    alias = schema_editor.connection.alias
    for repository in apps.get_model("history", "Repository").objects.using(alias):
        runs = apps.get_model("history", "Run").objects.using(alias).filter(repository=repository)
        pulls = apps.get_model("history", "PullRequest").objects.using(alias).filter(repository=repository)

        # The branch of a pull request with another stacked on it was tracked.
        tracked = {repository.default_branch} | shared_targets(pulls)
        changed = runs.filter(is_tracked=True).exclude(branch__in=tracked).update(is_tracked=False)

        # Only an open pull request still gets a comment or a check, and only about its head.
        for pull in pulls.filter(closed_at=None).exclude(head_sha=""):
            on_its_ref = Q(event="dynamic", branch__regex=rf"^refs/pull/{pull.number}/(head|merge)$")
            on_its_branch = Q(
                event__in=("push", "workflow_dispatch", "dynamic"),
                branch=pull.head_branch,
                is_fork=pull.is_fork,
            )
            on_head = runs.filter(sha=pull.head_sha, from_github=True, pull=None)
            on_head = on_head.exclude(branch=repository.default_branch, is_fork=False)
            changed += on_head.filter(on_its_ref | on_its_branch).update(pull=pull)

        if changed:
            marks = apps.get_model("history", "PendingUpdate").objects.using(alias)
            marks.create(repository=repository, is_everything=True)


class Migration(migrations.Migration):
    dependencies = [("history", "0004_workflows")]

    operations = [migrations.RunPython(correct_runs, migrations.RunPython.noop)]
