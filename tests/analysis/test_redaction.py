import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.redaction import redact

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "q7Zk" * 9
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))

SECRETS = [
    ("using {} now", f"ghp_{RANDOM}"),
    ("using {} now", "flakeboard_" + "5e" * 20),
    ("using {} now", f"github_pat_{RANDOM}"),
    ("id {}.", "AKIA" + "Q7ZK" * 4),
    ("slack {}", f"xoxb-1234-{RANDOM}"),
    ("npm {}", f"npm_{RANDOM}"),
    ("key {}", f"sk-proj-{RANDOM}"),
    ("jwt {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("postgres://app:{}@db.example.com:5432/shop", "p@ss:word"),
    ("redis://:{}@example.com", "hunter"),
    ("https://{}@example.com/shop.git", RANDOM),
    ("https://example.com/a.zip?se=2030&sig={}&sp=r", "abc%2Fdef%3D"),
    ("https://example.com/a?X-Amz-Signature={}", "abcdef"),
    ("> Authorization: Basic {}", "YWJjOmRlZg=="),
    ("headers = {{'authorization': 'Bearer {}'}}", "abcdef"),
    ("Authorization: {}", RANDOM),
    ("Cookie: {}", "session=abc; theme=dark"),
    ("DB_PASSWORD={} make test", "hunter"),
    ("AWS_SECRET_ACCESS_KEY={}", f"{RANDOM}/+a"),
    ('{{"api_key": "{}"}}', RANDOM),
    ("connect(password='{}')", "hunter2hunter2"),
    ("https://hooks.slack.com/services/{}", f"T0/B0/{RANDOM}"),
    (f"{BEGIN}{{}}{END}", f"\n{RANDOM}\nq7==\n"),
    (f"{BEGIN}{{}}\nProcess killed", f"\n{RANDOM}\n{RANDOM}"),
]


@pytest.mark.parametrize(("text", "secret"), SECRETS)
@pytest.mark.parametrize("padding", ["", "a long line before it\n" * 10])
def test_a_secret_goes_and_its_surroundings_stay(text, secret, padding):
    assert redact(padding + text.format(secret)) == padding + text.format("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "token = get_token(user1)",
        "token=base64encode(raw)",
        "login(password=password)",
        "assert token == 'abc'",
        "SyntaxError: Unexpected token: '}'",
        "GITHUB_TOKEN=***",
        "API_KEY=$API_KEY",
        "Authorization: failed for this user",
        "http://localhost:8080/users/a@example.com",
        "git@example.com:shop/shop.git",
        "at load (file:///home/runner/node_modules/@shop/cart/index.js:3:9)",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "task-runner-for-the-integration-tests-number-12",
        "test_login[password=short]",
    ],
)
def test_ordinary_output_is_left_alone(text):
    assert redact(text) == text


def test_a_nul_is_dropped_and_hides_no_secret():
    assert redact(f"a\0b gh\0p_{RANDOM}") == "ab [redacted]"


@given(st.lists(st.sampled_from(SECRETS)))
def test_redacting_again_changes_nothing(secrets):
    once = redact("\n".join(text.format(secret) for text, secret in secrets))
    assert redact(once) == once
    assert RANDOM not in once


@pytest.mark.parametrize(("text", "secret"), SECRETS)
def test_a_secret_goes_from_a_long_text_as_from_a_short_one(text, secret):
    around = "İ is longer in lower case\n" * 20
    assert (
        redact(f"{around}{text.format(secret)}\n{around}")
        == f"{around}{redact(text.format(secret))}\n{around}"
    )
