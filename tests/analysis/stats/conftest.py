import pytest

from tests.analysis.stats.hand_made import HandMade


@pytest.fixture
def history():
    return HandMade()
