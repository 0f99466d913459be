import io

import pytest
from django.core.management import CommandError, call_command

from history.models import Repository
from ingest import tokens
from ingest.models import Token

pytestmark = pytest.mark.django_db


def printed(name):
    out = io.StringIO()
    call_command("token", name, stdout=out, stderr=io.StringIO())
    return out.getvalue()


def test_the_command_prints_only_a_token_and_adds_the_repository_once():
    first, second = printed("acme/shop"), printed("https://github.com/Acme/Shop")
    assert first != second
    assert tokens.repository_for(first) == tokens.repository_for(second) == Repository.objects.get()


def test_a_token_is_stored_hashed():
    secret = printed("acme/shop").strip()
    assert secret[-20:] not in str(list(Token.objects.values()))
    assert tokens.repository_for(Token.objects.get().digest) is None


def test_use_is_recorded_with_one_write_a_day(django_assert_num_queries):
    secret = printed("acme/shop")
    tokens.repository_for(secret)
    assert Token.objects.get().last_used_on
    with django_assert_num_queries(1):
        tokens.repository_for(secret)


def test_a_name_that_is_no_repository_is_refused():
    with pytest.raises(CommandError, match="OWNER/NAME"):
        printed("shop")
