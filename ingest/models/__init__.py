from ingest.models.inbox import Chunk, InboxItem, RefusedFile

__all__ = ["Chunk", "InboxItem", "RefusedFile"]
