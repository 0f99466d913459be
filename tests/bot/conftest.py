import pytest

from tests.bot.helpers import real_job
from tests.builders import History
from tests.fake_github.fixtures import github, sync

__all__ = ["github"]


@pytest.fixture
def history(db):
    """`test_pay` is a known flake."""
    history = History()
    history.flake(times=1, clean=4)
    return history


@pytest.fixture
def shop(github, db):
    """On the fake GitHub's main, real pytest's `test_pay` has flaked, and passed when re-run."""
    shop = github.add_repository("acme/shop")
    shop.push(real_job())
    shop.push(real_job("flake")).rerun(real_job())
    return shop


@pytest.fixture
def repository(shop):
    return sync(shop, "--comment")
