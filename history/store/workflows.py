"""Gives each of GitHub's workflows a name that no other workflow of the repository has.

GitHub tells workflows apart by id, and two can have one file name: an organisation may require its own
`ci.yml` beside the repository's. Variants, rollups, filters and uploads all go by name, so the second
workflow is stored as `ci.yml (ID)`.
"""

from django.db import transaction

from history.models import Repository, Workflow
from history.store.rows import lock_repository, update_changed
from history.store.runs import record_run


def record_workflow(repository: Repository, github_id: int, file_name: str, *, is_own: bool) -> Workflow:
    """Return the workflow with this id, adding it if it is new.

    `is_own` says that its file is in this repository. Such a workflow gets the plain file name even if
    another had it first, because uploads and older runs that give only that name are most likely its own.
    """
    same_workflow = repository.workflows.filter(github_id=github_id)
    workflow = same_workflow.first()
    if workflow:
        return workflow
    with transaction.atomic():
        lock_repository(repository.pk)
        workflow = same_workflow.first()  # another worker may have added it while we waited
        if workflow:
            return workflow
        name = file_name
        holder = repository.workflows.filter(name=file_name).first()
        if holder and is_own and not holder.is_own:
            _rename(repository, holder, _name_with_id(file_name, holder.github_id))
        elif holder:
            name = _name_with_id(file_name, github_id)
        return repository.workflows.create(github_id=github_id, name=name, is_own=is_own)


def _name_with_id(file_name: str, github_id: int) -> str:
    return f"{file_name} ({github_id})"


def _rename(repository: Repository, workflow: Workflow, name: str) -> None:
    update_changed(workflow, name=name)
    for run in repository.runs.filter(workflow_github_id=workflow.github_id):
        record_run(repository, run.key, created_at=run.created_at, from_github=True, workflow=name)
