"""Works out which error each merged cluster's address names, and leads the address back to it."""

from django.db import migrations
from django.db.models import Q

OWN_FIELDS = ("name", "note", "issue_url")


def name_merged_clusters(apps, schema_editor):
    alias = schema_editor.connection.alias
    clusters = apps.get_model("history", "Cluster").objects.using(alias)
    failures = apps.get_model("history", "Failure").objects.using(alias)
    actions = apps.get_model("history", "TriageAction").objects.using(alias)
    merges = actions.filter(kind="merge", undone_at=None).order_by("pk")

    for cluster in list(clusters.filter(Q(merged_into__isnull=False) | Q(absorbed__isnull=False)).distinct()):
        own_merges = list(merges.filter(cluster=cluster))
        cluster.own_triage = {field: getattr(cluster, field) for field in OWN_FIELDS}
        if cluster.merged_into_id:
            cluster.named_after_id = cluster.first_failure_id

        if own_merges:
            # Its first failure may have come from a cluster that a person merged into it.
            brought_ids = set()
            for merge in own_merges:
                brought_ids.update(merge.before["fingerprints"])
            held = failures.filter(fingerprint__cluster=cluster.merged_into_id or cluster.pk, is_counted=True)
            for merge in merges.filter(before__other=cluster.pk):
                held = held.filter(fingerprint__in=merge.before["fingerprints"])
            cluster.named_after = held.exclude(fingerprint__in=brought_ids).order_by("at", "pk").first()

        if cluster.merged_into_id and cluster.named_after_id:
            cluster.merged_into_id = cluster.named_after.fingerprint.cluster_id
        cluster.save(update_fields=["own_triage", "named_after", "merged_into"])


class Migration(migrations.Migration):
    dependencies = [("history", "0029_merged_clusters")]

    operations = [migrations.RunPython(name_merged_clusters, migrations.RunPython.noop)]
