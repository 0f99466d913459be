"""Faults for `FakeGitHub.inject`. Each is given a function that does what was asked and returns the reply."""

from tests.fake_github.wire import Reply, error


def bad_gateway(serve):
    return error(502, "Server Error")


def forbidden(serve):
    """A refusal that is neither a rate limit nor a permission that GitHub names."""
    return error(403, "You must have the actions scope to download artifacts.")


def lost_reply(serve):
    """The write happens, but the client never hears of it."""
    serve()
    return Reply(silence=0)


def time_out(serve):
    """Nothing happens, for longer than the `github` fixture lets a client wait."""
    return Reply(silence=5)


def rate_limit(seconds=None, status=403):
    """A secondary limit. Without `seconds`, only its message tells it from a missing permission."""
    headers = {} if seconds is None else {"Retry-After": seconds}
    return lambda serve: error(status, "You have exceeded a secondary rate limit.", **headers)
