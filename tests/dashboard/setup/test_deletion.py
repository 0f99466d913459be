"""Deleting a repository: it vanishes at once, and a worker removes its rows."""

import pytest
from django.apps import apps
from django.utils import timezone

from flakeboard import tasks
from history.models import Repository, Run
from ingest import deletion
from ingest.github import downloads, repositories
from ingest.inbox import inbox
from tests.builders import KEY_ERROR, History
from tests.dashboard.pages.reading import SHOP
from tests.fake_github import job
from tests.fake_github.fixtures import post, work


def delete(admin_client):
    return admin_client.post(f"{SHOP}/settings/delete", {"name": "acme/shop"})


def tables_with_rows():
    models = []
    for app in ("history", "bot", "notifications"):
        models += apps.get_app_config(app).get_models()
    return [model.__name__ for model in models if model._base_manager.exists()]


def test_it_vanishes_before_any_row_is_removed(history, admin_client, token_client):
    history.flake(times=1, clean=1)
    history.summarise()
    History("acme/other").main()
    assert delete(admin_client).status_code == 302
    assert history.repository.runs.exists()

    admin_client.get("/")  # shows the message that names it
    for path in ("/", "/start", "/repositories.csv", "/owner-table", "/metrics", "/api/v1/repos"):
        response = admin_client.get(path)
        assert response.status_code == 200, path
        assert "acme/shop" not in response.text, path
    assert admin_client.get(SHOP).status_code == 404
    assert token_client.get("/api/v1/repos/acme/shop/status").status_code == 401

    work()
    assert not Repository.objects.being_deleted().exists()
    assert Run.objects.get().repository.full_name == "acme/other"


def test_a_deletion_that_is_cut_short_and_given_up_is_finished_later(history, admin_client, monkeypatch):
    history.flake(times=1, clean=1)
    history.summarise()
    monkeypatch.setattr(deletion, "SLICE_SECONDS", 0)
    delete(admin_client)
    inbox.work_one()
    assert history.repository.tests.exists()
    inbox.items.update(parked_at=timezone.now())

    tasks.prune()
    work()
    assert tables_with_rows() == []


@pytest.mark.django_db(transaction=True)
def test_deleting_in_the_middle_of_a_backfill(github, admin_client, monkeypatch):
    shop = github.add_repository("acme/shop")
    runs = [shop.push(job("test", {"test_pay": KEY_ERROR})) for _ in range(3)]
    repositories.connect("acme/shop")
    read_log = downloads.read_log

    def delete_while_reading(*args, **options):
        assert delete(admin_client).status_code == 302
        return read_log(*args, **options)

    monkeypatch.setattr(downloads, "read_log", delete_while_reading)
    work()
    assert len(github.asked("GET actions/jobs/.*/logs")) == 1
    assert post(*github.webhook("workflow_run", runs[0])).status_code == 404
    assert tables_with_rows() == []
    assert not inbox.items.exists()


def test_it_can_be_added_again_while_it_is_being_deleted(github, admin_client):
    github.add_repository("acme/shop").push(job("test", {"test_pay": KEY_ERROR}))
    old = repositories.connect("acme/shop")
    work()
    delete(admin_client)
    new = repositories.connect("acme/shop")
    assert new != old
    assert not new.runs.exists()
    work()
    assert Run.objects.get().repository == new
    assert admin_client.get(SHOP).status_code == 200
