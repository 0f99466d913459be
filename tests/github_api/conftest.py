import pytest

from tests.fake_github.fixtures import github

__all__ = ["github"]


@pytest.fixture
def shop(github, db):
    return github.add_repository("acme/shop")
