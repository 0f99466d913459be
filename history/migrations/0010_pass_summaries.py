"""Adds the stored summaries of passes, and the indexes that let a verdict read only what it needs."""

import re

import django.db.models.deletion
from django.db import migrations, models

REVERT_TITLE = re.compile(r"\W{0,3}(revert|back ?out|roll ?back)", re.IGNORECASE)


def mark_reverts(apps, schema_editor):
    commits = apps.get_model("history", "Commit").objects.using(schema_editor.connection.alias)
    reverts = [pk for pk, title in commits.values_list("pk", "title").iterator() if REVERT_TITLE.match(title)]
    for pk in reverts:
        commits.filter(pk=pk).update(is_revert=True)


def ask_for_summaries(apps, schema_editor):
    """A worker builds them. Until it has, the pending update makes verdicts read the jobs themselves."""
    alias = schema_editor.connection.alias
    runs = apps.get_model("history", "Run").objects.using(alias)
    updates = apps.get_model("history", "PendingUpdate").objects.using(alias)
    for repository_id in list(runs.values_list("repository", flat=True).distinct()):
        updates.create(repository_id=repository_id, is_everything=True)


class Migration(migrations.Migration):
    dependencies = [
        ("history", "0009_judge_again"),
    ]

    operations = [
        migrations.CreateModel(
            name="PassSummary",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("newest", models.FloatField()),
                ("attempts", models.BinaryField()),
                ("ran", models.BinaryField()),
                ("skipped", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="commit",
            name="is_revert",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="commit",
            index=models.Index(
                condition=models.Q(("is_revert", True)), fields=["repository"], name="commit_reverts"
            ),
        ),
        migrations.AddIndex(
            model_name="pullrequest",
            index=models.Index(fields=["repository", "merge_sha"], name="pull_merge"),
        ),
        migrations.AddIndex(
            model_name="pullrequest",
            index=models.Index(fields=["repository", "head_branch"], name="pull_branch"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["repository", "base_sha"], name="run_base"),
        ),
        migrations.AddField(
            model_name="passsummary",
            name="repository",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="pass_summaries",
                to="history.repository",
            ),
        ),
        migrations.AddField(
            model_name="passsummary",
            name="variant",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="history.variant",
            ),
        ),
        migrations.AddIndex(
            model_name="passsummary",
            index=models.Index(fields=["variant", "newest"], name="pass_summary_newest"),
        ),
        migrations.AddConstraint(
            model_name="passsummary",
            constraint=models.UniqueConstraint(
                models.F("repository"), models.F("day"), models.F("variant"), name="pass_summary_day"
            ),
        ),
        migrations.RunPython(mark_reverts, migrations.RunPython.noop),
        migrations.RunPython(ask_for_summaries, migrations.RunPython.noop),
    ]
