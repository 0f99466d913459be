from contextlib import closing

import pytest

from tests.browser.conftest import browser
from tests.dashboard.sign_in.steps import create_app, turn_on_github, turn_on_oidc
from tests.fake_github.fixtures import github
from tests.fake_oidc import FakeOidc

__all__ = ["browser", "github"]


@pytest.fixture
def github_on(github, admin_client):
    create_app(github, admin_client)
    assert turn_on_github(github, admin_client).status_code == 302
    return github


@pytest.fixture
def oidc():
    with closing(FakeOidc()) as fake:
        yield fake


@pytest.fixture
def oidc_on(oidc, admin_client):
    assert turn_on_oidc(oidc, admin_client).status_code == 302
    return oidc
