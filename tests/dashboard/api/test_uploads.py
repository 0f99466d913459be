import gzip
import html
import http.client
import io
import json
import sqlite3
import subprocess
import tracemalloc
import zipfile
from contextlib import closing

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError, connection
from django.template.loader import render_to_string
from django.test import RequestFactory
from django.utils.html import strip_tags

from analysis.limits import MB, UPLOAD_BYTES
from history.models import Job, Run
from ingest import uploads
from ingest.inbox import inbox
from ingest.models import Chunk, InboxItem
from tests.builders import TIMEOUT, junit
from tests.instances import Instance

URL = "/api/v1/repos/acme/shop/uploads"
REPORT = junit({"test_pay": TIMEOUT, "test_a&b=c+d%20": None})
SHA = "ab12" * 10
AWKWARD_BRANCH = "@fix/#12&pr=3;c++%20é"
JENKINS_RUN = "jenkins-my shop-feature%2Fx-3"


def send(client, query="", body=REPORT, content_type="application/xml", **extra):
    return client.generic("POST", f"{URL}?{query}", body, content_type, **extra)


def titles(history):
    while inbox.work_one():
        pass
    return sorted(history.repository.tests.values_list("title", flat=True))


def zipped(body):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("results/report.xml", body)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (REPORT, "application/x-www-form-urlencoded"),  # what curl claims, unless told
        (REPORT, "application/json"),
        (gzip.compress(REPORT), "application/xml"),
        (zipped(REPORT), "application/zip"),
    ],
    ids=["form", "json", "gzip", "zip"],
)
def test_the_body_is_the_file_whatever_its_type_claims(history, token_client, body, content_type):
    assert send(token_client, "", body, content_type).status_code == 202
    assert titles(history) == ["test_a&b=c+d%20", "test_pay"]


def test_every_part_of_a_multipart_body_is_read(history, token_client):
    one, two, three = (SimpleUploadedFile("r.xml", junit({f"test_{n}": None})) for n in range(3))
    assert token_client.post(URL, {"file": [one, two], "other": three}).json() == {"files": 3}
    assert titles(history) == ["test_0", "test_1", "test_2"]


def test_parameters_say_where_the_files_came_from(history, token_client):
    where = "run=77&attempt=2&job=unit+(linux)&workflow=ci&branch=refs/heads/fix&pr=5&runner=box"
    send(token_client, f"{where}&commit={SHA.upper()}")
    titles(history)
    job = Job.objects.get()
    run = job.attempt.run
    assert (job.name, job.runner_name, job.attempt.number) == ("unit (linux)", "box", 2)
    assert (run.key, run.workflow, run.sha, run.branch, run.pull.number) == ("77", "ci", SHA, "fix", 5)


@pytest.mark.parametrize("query", ["run=&attempt=&job=&pr=&commit=&branch=", "pr=false"])
def test_variables_that_the_ci_left_unset_count_as_not_given(history, token_client, query):
    send(token_client, query)
    titles(history)
    assert Run.objects.filter(branch="main", pull=None, attempts__jobs__name="tests").exists()


def test_sending_twice_counts_once(history, token_client):
    send(token_client), send(token_client)
    titles(history)
    assert history.repository.failures.count() == 1


@pytest.mark.parametrize(
    "query",
    ["attempt=0", "pr=x", f"pr={'9' * 5000}", "commit=main", "run=a/b", "job=a%00"],
    ids=lambda query: query[:12],
)
def test_a_bad_parameter_is_named(token_client, query):
    response = send(token_client, query)
    assert response.status_code == 400
    assert f"parameter {query.partition('=')[0]} " in response.json()["detail"]
    assert not InboxItem.objects.exists()


def test_a_misspelt_parameter_is_refused_lest_a_change_count_as_the_default_branch(token_client):
    response = send(token_client, "pull=5")
    assert response.status_code == 400
    assert "no parameter pull" in response.json()["detail"]


def test_a_request_without_a_file_says_how_to_send_one(token_client):
    forgot_the_at_sign = token_client.post(URL, {"file": "report.xml"})
    no_boundary = send(token_client, content_type="multipart/form-data")
    for response in (send(token_client, body=b""), forgot_the_at_sign, no_boundary):
        assert (response.status_code, "@FILE" in response.json()["detail"]) == (400, True)


def test_an_upload_past_the_limit_is_refused_by_name_without_being_read(token_client):
    body = io.BytesIO(REPORT)
    response = send(token_client, **{"CONTENT_LENGTH": str(UPLOAD_BYTES + 1), "wsgi.input": body})
    assert (response.status_code, body.tell()) == (413, 0)
    assert "100 MB" in response.json()["detail"]


def test_an_upload_of_just_the_limit_is_never_whole_in_memory(tmp_path):
    path = tmp_path / "large"
    with path.open("wb+") as body:
        body.truncate(UPLOAD_BYTES)
        request = RequestFactory().generic(
            "POST", URL, **{"CONTENT_LENGTH": UPLOAD_BYTES, "wsgi.input": body}
        )
        tracemalloc.start()
        with uploads.receive_upload(request) as ([(_, stream)], _, _):
            size, peak = stream.seek(0, io.SEEK_END), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert size == UPLOAD_BYTES
    assert peak < 10 * MB


def test_a_body_that_was_cut_short_is_not_acknowledged(token_client):
    assert "cut short" in send(token_client, **{"wsgi.input": io.BytesIO(REPORT[:50])}).json()["detail"]
    assert not InboxItem.objects.exists()


def test_a_multipart_body_that_was_cut_short_is_not_acknowledged(token_client):
    part = b'--x\r\nContent-Disposition: form-data; name="file"; filename="r.xml"\r\n\r\n' + REPORT + b"\r\n"
    body = part * 2 + b"--x--\r\n"
    response = send(
        token_client, "", body, "multipart/form-data; boundary=x", **{"wsgi.input": io.BytesIO(body[:-80])}
    )
    assert "cut short" in response.json()["detail"]


def test_too_many_parts_are_told_to_come_as_a_zip(token_client, settings):
    settings.DATA_UPLOAD_MAX_NUMBER_FILES = 2
    response = token_client.post(URL, {"file": [SimpleUploadedFile("r.xml", REPORT) for _ in range(3)]})
    assert (response.status_code, "one zip" in response.json()["detail"]) == (413, True)


def test_a_database_that_fills_up_midway_refuses_the_whole_upload(token_client):
    def full_at_the_second_file(execute, sql, *rest):
        if sql.startswith('INSERT INTO "ingest_chunk"') and Chunk.objects.exists():
            raise OperationalError("database or disk is full")
        return execute(sql, *rest)

    with connection.execute_wrapper(full_at_the_second_file):
        response = token_client.post(URL, {"file": [SimpleUploadedFile("r.xml", REPORT) for _ in range(2)]})
    assert (response.status_code, response["Retry-After"]) == (503, "30")
    assert not InboxItem.objects.exists()


def test_no_room_for_the_temporary_file_refuses_the_upload(token_client, settings, monkeypatch, tmp_path):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 10
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    assert send(token_client).status_code == 503
    assert not InboxItem.objects.exists()


def send_form(client, query="", **fields):
    return client.post(f"{URL}?{query}", {"file": SimpleUploadedFile("report.xml", REPORT), **fields})


def test_a_run_with_an_awkward_id_has_an_address_that_leads_to_it(history, token_client, member_client):
    assert send_form(token_client, "job=unit", run=JENKINS_RUN, branch=AWKWARD_BRANCH, job="").json()
    titles(history)
    (run,) = member_client.get("/api/v1/repos/acme/shop/runs").json()["items"]
    assert (run["id"], run["branch"]) == (JENKINS_RUN, AWKWARD_BRANCH)
    assert Job.objects.get().name == "unit"
    assert JENKINS_RUN in member_client.get(run["url"]).text
    answer = member_client.post("/api/v1/commands/why", {"target": run["url"]}, "application/json")
    assert "test_pay" in answer.text


@pytest.mark.parametrize(
    ("query", "fields", "complaint"),
    [
        ("", {"run": "7", "prr": "3"}, "There is no form field prr"),
        ("pr=4", {"pr": "3"}, "both in the address and in the body"),
        ("", {"finished": "soon"}, "finished: "),
        ("", {"branch": "a\0"}, "parameter branch "),
    ],
)
def test_a_bad_form_field_is_named(token_client, query, fields, complaint):
    assert complaint in send_form(token_client, query, **fields).json()["detail"]
    assert not InboxItem.objects.exists()


def test_only_a_token_may_upload(history, client, admin_client, settings):
    settings.PUBLIC = True
    for response in (send(client), send(admin_client), send(client, headers={"Authorization": "Bearer "})):
        assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
    assert not InboxItem.objects.exists()


def test_the_curl_line_of_the_settings_page_works_on_a_real_server_which_names_its_limit(tmp_path):
    server = Instance(tmp_path)
    (tmp_path / "report.xml").write_bytes(REPORT)
    shown = render_to_string(
        "setup/curl.html", {"site_url": server.url, "repository": {"full_name": "acme/shop"}}
    )
    script = f"git() {{ echo {SHA}; }}\n{html.unescape(strip_tags(shown))}"
    try:
        token = server.run("token", "acme/shop").stdout.strip()
        server.serve("--no-worker")
        variables = server.environment | {"FLAKEBOARD_TOKEN": token, "no_proxy": "*"}
        variables |= {"BRANCH_NAME": "", "BUILD_TAG": JENKINS_RUN}
        without_branch = subprocess.run(
            ["sh", "-c", script], env=variables, cwd=tmp_path, capture_output=True, check=False
        )
        assert without_branch.returncode != 0 and b"BRANCH_NAME" in without_branch.stderr
        variables["BRANCH_NAME"] = AWKWARD_BRANCH
        done = subprocess.run(
            ["sh", "-c", script], env=variables, cwd=tmp_path, capture_output=True, check=True
        )
        assert done.stdout == b'{"files": 1}'
        with closing(sqlite3.connect(tmp_path / "flakeboard.sqlite3")) as database:
            ((payload,),) = database.execute("SELECT payload FROM ingest_inboxitem")
        stored = json.loads(payload)["origin"]
        assert (stored["commit"], stored["branch"], stored["run"]) == (SHA, AWKWARD_BRANCH, JENKINS_RUN)
        with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)) as huge:
            huge.request("POST", URL, headers={"Content-Length": str(10 * UPLOAD_BYTES)})
            assert b"at most 100 MB" in huge.getresponse().read()
    finally:
        server.stop()
