from dashboard.models import PersonalToken
from tests.dashboard.sign_in.steps import readable, with_personal_token


def test_a_personal_token_reads_until_it_is_revoked_by_its_owner(history, member_client, admin_client):
    laptop = with_personal_token(member_client)
    assert readable(laptop) == ["acme/shop"]
    assert laptop.get("/api/v1/repos/acme/shop/tests").status_code == 200
    assert laptop.get("/metrics").status_code == 200
    assert "last used today" in member_client.get("/account/tokens").text

    revoke = f"/account/tokens/{PersonalToken.objects.get().pk}/revoke"
    assert admin_client.post(revoke).status_code == 404
    member_client.post(revoke)
    assert readable(laptop) == laptop.get("/metrics").status_code == 401


def test_it_ends_with_its_owner(history, member, member_client, admin_client):
    laptop = with_personal_token(member_client)
    admin_client.post(f"/people/{member.pk}/remove")
    assert readable(laptop) == 401
