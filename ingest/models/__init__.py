from ingest.models.github import Connection, Credential, FetchedArtifact, InstallationToken, Quota
from ingest.models.inbox import Chunk, InboxItem, RefusedFile
from ingest.models.tokens import Token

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
