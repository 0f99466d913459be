"""Small things that every writer needs."""

from typing import Any

from django.db.models import Model

from history.models import Repository


def revise(row: Model, **fields: Any) -> set[str]:
    """Save the fields that differ, and name them."""
    changed = {name: value for name, value in fields.items() if getattr(row, name) != value}
    for name, value in changed.items():
        setattr(row, name, value)
    if changed:
        type(row)._default_manager.filter(pk=row.pk).update(**changed)
    return set(changed)


def lock(repository_id: int) -> None:
    """Until the transaction ends, nobody else adds tests or fingerprints to it, or moves its clusters."""
    Repository.objects.select_for_update(no_key=True).filter(pk=repository_id).values_list("pk").get()
