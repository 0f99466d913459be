"""Their messages are for an admin, and never quote an address."""


class ChannelError(Exception):
    """A channel can't be added as it was described."""


class DeliveryError(Exception):
    """The receiver didn't take the message."""
