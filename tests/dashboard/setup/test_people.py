import re

import pytest
from django.contrib import auth
from django.test import Client

from dashboard.models import User


def link_in(response):
    return re.search(r"/sign-in/link/[\w-]+", response.text)[0]


@pytest.mark.parametrize("as_admin", [False, True])
def test_an_invitation_signs_the_new_person_in_with_their_role(admin_client, client, as_admin):
    client.post(link_in(admin_client.post("/people", {"username": "reviewer", "is_admin": as_admin})))
    person = auth.get_user(client)
    assert (person.username, person.is_admin, person.has_usable_password()) == ("reviewer", as_admin, False)


def test_a_name_is_given_out_once(admin_client, member):
    assert "has this name already" in admin_client.post("/people", {"username": "MEMBER"}).text
    assert User.objects.count() == 2


def test_a_new_link_replaces_the_old_one(admin_client, member):
    old, new = (link_in(admin_client.post(f"/people/{member.pk}/link")) for _ in range(2))
    assert (Client().post(old).status_code, Client().post(new).status_code) == (410, 302)


def test_a_removed_person_is_signed_out_at_once(admin_client, member_client, member, history):
    link = link_in(admin_client.post(f"/people/{member.pk}/link"))
    admin_client.post(f"/people/{member.pk}/remove")
    assert member_client.get("/r/acme/shop")["Location"].startswith("/sign-in")
    assert Client().post(link).status_code == 410


@pytest.mark.parametrize("action", ["remove", "role"])
def test_a_former_admin_keeps_no_link_to_come_back_by(admin_client, member_client, admin, member, action):
    admin_client.post(f"/people/{member.pk}/role", {"role": "admin"})
    kept = link_in(member_client.post(f"/people/{admin.pk}/link"))
    admin_client.post(f"/people/{member.pk}/{action}", {"role": "member"})
    assert Client().post(kept).status_code == 410
    assert member_client.get("/people").status_code in (302, 403)


def test_the_last_admin_cannot_lock_everyone_out(admin_client, admin):
    admin_client.post(f"/people/{admin.pk}/remove")
    admin_client.post(f"/people/{admin.pk}/role", {"role": "member"})
    assert User.objects.get().is_admin
