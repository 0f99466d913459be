"""A red job is left out as a summary of others only if its log shows that it is one.

Until this migration its name was enough. The logs are not kept, so the jobs that were left out are judged
by their stored excerpts, and their runs are marked to be counted again.
"""

import io

from django.db import migrations, models

from analysis.logs import read_log
from history.packing import unpack_json


def review_dropped_jobs(apps, schema_editor):
    database = schema_editor.connection.alias
    jobs = apps.get_model("history", "Job").objects.using(database)
    failures = apps.get_model("history", "Failure").objects.using(database)
    reports = apps.get_model("history", "Report").objects.using(database)
    marks = apps.get_model("history", "PendingUpdate").objects.using(database)

    dropped = jobs.filter(conclusion__in=["failure", "timed_out", "cancelled"], is_red=False, stop="")
    for job in dropped.select_related("attempt__run__repository").iterator():
        run = job.attempt.run
        pruned_before = run.repository.pruned_before
        if pruned_before and run.created_at.date() < pruned_before:
            continue  # retention has taken its results, and its day's totals are final
        log_failures = list(failures.filter(job=job, report__is_log=True))
        if len(log_failures) == 1 and shows_summary_job(log_failures[0], has_checkout=bool(job.tested_sha)):
            reports.filter(pk=log_failures[0].report_id).update(is_summary_job=True)
        else:
            marks.create(repository_id=run.repository_id, run_id=run.pk, since=run.created_at, needs_recount=True)


def shows_summary_job(failure, has_checkout):
    if not failure.packed_excerpt:
        return False
    excerpt = unpack_json(failure.packed_excerpt)
    if excerpt["first_line"] > 1 and has_checkout:
        return False  # it may have worked on the code above the excerpt
    first_heading = excerpt["text"].find("##[group]Run ")
    if first_heading < 0:
        return False
    steps = excerpt["text"][first_heading:].encode(errors="replace")
    return read_log(io.BytesIO(steps), failed=True).log.is_summary_job


class Migration(migrations.Migration):
    dependencies = [("history", "0002_plain_names")]

    operations = [
        migrations.AddField("report", "is_summary_job", models.BooleanField(default=False)),
        migrations.AddField("pendingupdate", "needs_recount", models.BooleanField(default=False)),
        migrations.RunPython(review_dropped_jobs, migrations.RunPython.noop),
    ]
