from github_api.models import Connection, Credential, InstallationToken, Quota
from ingest.models.github import FetchedArtifact
from ingest.models.inbox import Chunk, RefusedFile
from ingest.models.tokens import Token
from work_queue.models import InboxItem

__all__ = [
    "Chunk",
    "Connection",
    "Credential",
    "FetchedArtifact",
    "InboxItem",
    "InstallationToken",
    "Quota",
    "RefusedFile",
    "Token",
]
