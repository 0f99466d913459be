"""Logs who changed people, credentials or access, so that an operator can find out later."""

import logging

from django.http import HttpRequest

from dashboard.access import signed_in_user

logger = logging.getLogger(__name__)


def log_change(request: HttpRequest, message: str, **fields: object) -> None:
    """Log a change that the signed-in user made. Never pass a secret in `fields`."""
    logger.info(message, extra={"by": signed_in_user(request).username, **fields})
