import pytest

from tests.builders import History


@pytest.fixture
def history(db):
    """A repository whose main has been green for a few commits."""
    history = History()
    history.main(times=2)
    return history
