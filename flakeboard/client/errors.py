class ClientError(Exception):
    """A command can't go on. The message is one line, which names the cause and the cure."""

    def __init__(self, message: str, *, exit_status: int = 1, http_status: int | None = None) -> None:
        super().__init__(message)
        self.exit_status = exit_status
        self.http_status = http_status
