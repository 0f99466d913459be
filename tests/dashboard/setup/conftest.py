from tests.browser.conftest import browser
from tests.fake_github.fixtures import github

__all__ = ["browser", "github"]
