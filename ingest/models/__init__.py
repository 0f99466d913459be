from ingest.models.inbox import Chunk, InboxItem, RefusedFile
from ingest.models.tokens import Token

__all__ = ["Chunk", "InboxItem", "RefusedFile", "Token"]
