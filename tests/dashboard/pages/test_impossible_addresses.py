"""PostgreSQL raises for a NUL, and SQLite for a number beyond 64 bits. Neither may reach the database."""

import re

import pytest
from django.urls import get_resolver

from tests.dashboard.test_routes import patterns

PARAMETER = re.compile(r"<[\w:]+>")


@pytest.mark.parametrize("value", ["a%00b", "9" * 20])
def test_every_path_refuses_a_value_that_nothing_can_have(history, admin_client, value):
    statuses = {}
    for pattern in patterns(get_resolver()):
        path = "/" + pattern.replace("<owner>/<name>", "acme/shop").replace("<slug:action>", "note")
        if not PARAMETER.search(path):
            continue
        url = PARAMETER.sub(value, path)
        response = admin_client.get(url)
        if response.status_code == 405:
            response = admin_client.post(url)
        statuses[pattern] = response.status_code
    assert statuses["r/<owner>/<name>/runs/<path:key>"] == 404
    assert {pattern: status for pattern, status in statuses.items() if status == 200 or status >= 500} == {}
