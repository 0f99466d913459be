"""Redacts stored failures, and marks the fingerprints that `history.regrouping` must then work out again."""

from dataclasses import asdict, replace

from django.db import transaction
from django.db.models import QuerySet

from analysis import grouping, results
from analysis.redaction import REDACTED, redact
from history import packing
from history.models import Cluster, Failure, Fingerprint
from history.store.files import pack_text
from history.store.rows import lock_repository, update_changed
from history.stored_secrets.texts import redact_json


def redact_failures(failures: QuerySet[Failure]) -> None:
    for failure in failures.select_related("test"):
        stored = failure.as_read
        redacted = _redact(stored)
        # A fingerprint may hold the key of a test that has just been renamed.
        may_differ = REDACTED in redacted.text or (redacted.test and REDACTED in redacted.test.key)
        if redacted != stored or may_differ or redact_json(failure.explanation) != failure.explanation:
            _rewrite(failure)


def _redact(failure: results.Failure) -> results.Failure:
    return replace(
        failure,
        text=redact(failure.text),
        message=redact(failure.message),
        exception=redact(failure.exception),
        step=redact(failure.step),
        excerpt=failure.excerpt and _redact_excerpt(failure.excerpt),
    )


def _redact_excerpt(excerpt: results.Excerpt) -> results.Excerpt:
    """Redact above and below the cause apart: a private key's lines become one, and it keeps its number."""
    lines = [f"{line}\n" for line in excerpt.text.split("\n")]
    cause = excerpt.cause_line - excerpt.first_line
    above = redact("".join(lines[:cause]))
    below = redact("".join(lines[cause:]))
    first_line = excerpt.cause_line - above.count("\n")
    return results.Excerpt((above + below).removesuffix("\n"), first_line, excerpt.cause_line)


@transaction.atomic
def _rewrite(outdated: Failure) -> None:
    lock_repository(outdated.repository_id)
    row = Failure.objects.filter(pk=outdated.pk)
    failure = row.select_related("test", "fingerprint").first()
    if failure is None:  # retention has just deleted it
        return
    redacted = _redact(failure.as_read)
    row.update(packed_text=pack_text(redacted), explanation=redact_json(failure.explanation))
    if redacted.excerpt:
        row.update(packed_excerpt=packing.pack_json(asdict(redacted.excerpt)))

    fingerprint = failure.fingerprint
    if not fingerprint.has_changed_text:
        signature = grouping.compute_signature(redacted)
        if signature.fingerprint != fingerprint.key:
            _hide_until_regrouped(fingerprint, signature)


def _hide_until_regrouped(fingerprint: Fingerprint, signature: grouping.Signature) -> None:
    """Replace what pages show of a fingerprint. Its key stays, so verdicts hold until it is regrouped.

    Redacting the old title would not do: it was masked and shortened, and may hold part of a secret.
    """
    clusters = Cluster.objects.filter(repository=fingerprint.repository_id)
    clusters.filter(title=fingerprint.title).update(title=signature.title)
    if fingerprint.title:  # merging two clusters copies a title into the name
        clusters.filter(name=fingerprint.title).update(name=signature.title)
    update_changed(
        fingerprint,
        has_changed_text=True,
        title=signature.title,
        exception=signature.exception,
        parts=[list(part) for part in signature.parts],
        features=signature.features,
    )


def redact_fingerprints(fingerprints: QuerySet[Fingerprint]) -> None:
    """Redact the fingerprints that have no failure left to take a new title from."""
    for row in list(fingerprints.filter(failures=None).values("pk", "title", "exception", "parts")):
        redacted = redact_json(row)
        if redacted != row:
            fingerprints.filter(pk=redacted.pop("pk")).update(has_changed_text=True, **redacted)
