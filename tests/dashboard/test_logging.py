import json
import logging
import re

import pytest

from dashboard import throttle
from flakeboard.logs import FieldsFormatter
from ingest import tokens
from ingest.files import wait_for
from ingest.models import InboxItem
from tests.builders import junit

UPLOADS = "/api/v1/repos/acme/shop/uploads"


@pytest.fixture
def logged(caplog):
    """Returns the lines with a message, as an operator would see them."""
    caplog.set_level(logging.INFO)

    def lines_with(message):
        lines = [json.loads(FieldsFormatter().format(record)) for record in caplog.records]
        return [line for line in lines if line["message"] == message]

    return lines_with


def recorded(caplog):
    """Everything that was given to the log, before the formatter redacts it."""
    return repr([vars(record) for record in caplog.records])


def test_a_refused_token_is_logged_without_the_token(client, history, logged, caplog):
    secret = tokens.create(history.repository)
    client.post("/api/v1/repos/acme/other/uploads", headers={"Authorization": f"Bearer {secret}"})
    history.repository.tokens.all().delete()
    client.post(UPLOADS, headers={"Authorization": f"Bearer {secret}"})
    reasons = [line["reason"] for line in logged("An API token was refused")]
    assert reasons == ["It is for acme/shop.", "It is unknown or was revoked."]
    assert secret not in recorded(caplog)


def test_a_refused_upload_is_logged_with_its_reason(token_client, logged):
    token_client.post(f"{UPLOADS}?pr=seven", b"report", content_type="text/xml")
    [line] = logged("An upload was refused")
    assert (line["path"], line["status"]) == (UPLOADS, "400")
    assert line["reason"] == "The parameter pr must be a number from 1 up."


def test_an_unreadable_file_is_logged_and_a_good_one_is_not(token_client, logged):
    report = junit({"test_pay": None})
    for run, body in (("good", report), ("cut", report[:80])):
        token_client.post(f"{UPLOADS}?run={run}", body, content_type="text/xml")
        wait_for(InboxItem.objects.get(kind="files"))
    [line] = logged("Uploaded files couldn't be read")
    assert (line["repository"], line["run"], line["files"]) == ("acme/shop", "cut", "1")


def test_a_throttled_sign_in_is_logged_without_what_was_typed(db, client, logged, caplog, monkeypatch):
    monkeypatch.setattr(throttle, "TRIES_PER_NAME", 1)
    for _ in range(2):
        client.post("/sign-in", {"username": "typed-as-name", "password": "typed-as-password"})
    [line] = logged("A sign-in was throttled")
    assert (line["address"], line["limit"]) == ("127.0.0.1", "name")
    assert "typed-as" not in recorded(caplog)


def test_changes_to_people_name_the_admin_and_no_link(admin_client, member, logged, caplog):
    page = admin_client.post(f"/people/{member.pk}/link")
    admin_client.post(f"/people/{member.pk}/role", {"role": "admin"})
    admin_client.post(f"/people/{member.pk}/remove")
    for message in ("A sign-in link was made", "A role was changed", "A person was removed"):
        [line] = logged(message)
        assert (line["by"], line["person"]) == ("admin", "member")
    assert re.search(r"/sign-in/link/([\w-]+)", page.text)[1] not in recorded(caplog)


def test_making_and_revoking_a_token_is_logged(admin_client, history, logged, caplog):
    admin_client.post("/r/acme/shop/settings/tokens", {"label": "Jenkins"})
    admin_client.post(f"/r/acme/shop/settings/tokens/{history.repository.tokens.get().pk}/revoke")
    for message in ("An API token was made", "An API token was revoked"):
        [line] = logged(message)
        assert (line["by"], line["repository"], line["label"]) == ("admin", "acme/shop", "Jenkins")
    assert not re.search(tokens.PREFIX + "[0-9a-f]{40}", recorded(caplog))
