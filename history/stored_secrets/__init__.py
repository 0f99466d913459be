"""Applies the present redaction rules to what an earlier release stored. See docs/reference/secrets.md."""

from history.stored_secrets.progress import is_pending, redact_stored_text

__all__ = ["is_pending", "redact_stored_text"]
