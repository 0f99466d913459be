import pytest

from history.models import Test


@pytest.fixture
def owned(history, flaky):
    history.repository.codeowners = "tests/ @acme/Payments ada@example.com"
    history.repository.save()
    history.main({"test_login[bo@example.com]": None, "test_Ärger[@smoke]": None})


def test_a_word_names_an_owner_if_codeowners_has_one_and_else_a_test(owned, see, member_client):
    for text, titles in [
        ("@payments", ["test_pay"]),
        ("Ada@example.com pay", ["test_pay"]),
        ("@other/payments", []),
        ("bo@example.com", ["test_login[bo@example.com]"]),
        ("@smoke", ["test_Ärger[@smoke]"]),
        ("ärger", ["test_Ärger[@smoke]"]),
    ]:
        assert see("/tests", q=text).names == titles
        items = member_client.get("/api/v1/repos/acme/shop/tests", {"q": text}).json()["items"]
        assert [Test.objects.get(pk=item["id"]).title for item in items] == titles


def test_a_teams_short_name_leads_to_its_page(owned, member_client):
    response = member_client.get("/owners/@payments?days=7")
    assert response["Location"] == "/owners/@acme/payments?days=7"
    assert member_client.get("/owners/ada@example.com").status_code == 200
    assert member_client.get("/owners/@pay").status_code == 404
