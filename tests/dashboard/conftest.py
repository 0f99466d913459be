import pytest
from django.test import Client

from dashboard.models import User
from ingest import tokens
from tests.builders import History


@pytest.fixture
def history(db):
    return History()


@pytest.fixture
def member(db):
    return User.objects.create(username="member")


@pytest.fixture
def admin(db):
    return User.objects.create(username="admin", is_admin=True)


@pytest.fixture
def member_client(member):
    return _signed_in(member)


@pytest.fixture
def admin_client(admin):
    return _signed_in(admin)


@pytest.fixture
def token_client(history):
    """Calls as the CI of `history`'s repository does."""
    secret = tokens.create(history.repository)
    return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})


def _signed_in(user):
    client = Client()
    client.force_login(user)
    return client
