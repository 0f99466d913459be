"""Two helpers for code that writes rows."""

from typing import Any

from django.db.models import Model

from history.models import Repository


def update_changed(row: Model, **fields: Any) -> set[str]:
    """Set these fields on the row, and save only those whose value differs. Return their names."""
    changed = {}
    for name, value in fields.items():
        if getattr(row, name) != value:
            setattr(row, name, value)
            changed[name] = value
    if changed:
        type(row)._default_manager.filter(pk=row.pk).update(**changed)
    return set(changed)


def lock_repository(repository_id: int) -> None:
    """Lock the repository's row until the transaction ends.

    Take it before adding tests, variants or fingerprints, and before changing clusters.
    """
    Repository.objects.select_for_update(no_key=True).filter(pk=repository_id).values_list("pk").get()
