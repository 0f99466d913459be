import io

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from analysis.files import read_file
from analysis.grouping import compute_signature
from analysis.identity import from_pytest
from analysis.jobs import redact_job_name, variant_name
from analysis.logs.excerpts import make_excerpt, shorten
from analysis.logs.window import Lines
from analysis.redaction import redact
from analysis.redaction.matching import RuleSet, replace_spans
from analysis.redaction.rules import RULES
from analysis.results import Cause, Failure
from analysis.subtests import lines_printed_by_test
from tests.builders import junit, quiet_pytest_log

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "q7Zk" * 9
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
JWT = f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"
KEY_LINE = "q7Zk/+W2" * 8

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
    # Tokens in names
    ("test_auth[admin-{}]", JWT),
    ("TestAuth/with_{}", JWT),
    ("test_auth[{}-403]", f"{JWT}q7Z-q7Z"),
    ("test_push_{}", f"sk_live_{RANDOM}"),
    ("assert '{}' == ''", "eyJ" + "hbGciOiJI...q7Zkq7Zkq7Zk"),
    ("x-access-token {} sent", "ghs" + f"_1234_{JWT}-{RANDOM}"),
    ("line\\n{}", f"glpat-{RANDOM}"),
    ("test_login[password-{}]", RANDOM),
    ("test_login[api_key-{}-403]", RANDOM),
    ("TestLogin/token_{}", RANDOM),
    ("test_login[admin-secret-{}]", "5e" * 20),
    ("bot 123456789:{} was refused", f"AA{RANDOM[:33]}"),
    ("http://localhost:8081/bot1234567890:{}/getMe", f"AA{RANDOM[:16]}-{RANDOM[:16]}"),
    # Flags
    ("mongo --password {} --quiet", "hunter"),
    ("mongo --password='{}' --quiet", "two words"),
    ("['mongo', '--password', '{}']", "hunter"),
    ("keytool -storepass {} -list", "changeit"),
    ("deploy --vault-token {}", "abcd1234"),
    ("mvn -Ddb.password={} test", "hunter2"),
    ("curl -sS --user me:{} example.com", "hunter"),
    ("sshpass -p {} ssh db", "hunter2"),
    # Variables and locals
    ("DB_PASS={} make", "hunter"),
    ("MYSQL_PWD={}", "hunter"),
    ("DB_PW={} make", "hunter"),
    ("  ADMIN_PW: {}", "hunter2"),
    ("{{'db_pw': '{}'}}", "hunter2"),
    ('export GPG_PASSPHRASE="{}"', "two words"),
    ("  STRIPE_KEY: {}", RANDOM),
    ("password   = '{}'", "p@ss,word"),
    ("api_key    = b'{}'", "qZkWrTxPbNmKqZkWrTxP"),
    ("env['SECRET_KEY'] = '{}'", "x7(&b=+k2!"),
    ('const dbPass: string = "{}"', "hunter2"),
    # Headers and cookies
    ("{{'Cookie': '{}'}}", "sessionid=abc; theme=dark"),
    ("[(b'set-cookie', b'{}')]", "id=abc"),
    ("cookies={{'sid': '{}'}}", RANDOM),
    ("map[Authorization:[Bearer {}]]", "abcdef"),
    ('"Authorization" : "Basic {}"', "YWJjOmRlZg=="),
    ("('x-api-key', '{}')", RANDOM),
    ("PRIVATE-TOKEN: {}", RANDOM),
    # Structured text
    ('{{"password" : "{}"}}', "hunter2"),
    (r'"{{\"password\":\"{}\"}}"', "hunter2"),
    (r'"{{\\\"token\\\": \\\"{}\\\"}}"', RANDOM),
    ("{{&quot;password&quot;:&quot;{}&quot;}}", "hunter2"),
    ('{{:password=>"{}"}}', "hunter2"),
    ('#<User @secret="{}">', RANDOM),
    ("[password] => {}", "hunter2"),
    ("Config{{Password:{} Port:1}}", "hunter2"),
    ("client_secret: >-\n    {}", RANDOM),
    ("- name: DB_PASSWORD\n  value: {}", "hunter22"),
    ("<name>fs.secret.key</name><value>{}</value>", RANDOM),
    ("<Password>{}</Password>", "hunter2"),
    ('{{"SecretString": "{}"}}', RANDOM),
    ("password=SecretStr('{}')", RANDOM),
    ("%7B%22password%22%3A%22{}", "hunter2"),
    # Connection strings
    ("Server=db;Uid=me;Pwd={}", "hunter"),
    ("Server=db; Password={}; Pooling=true", "hunter"),
    ("host=db password={} dbname=shop", "hunter2"),
    ("postgres://me@corp:{}@db/shop", "hunter"),
    ("GET /callback?code={}&state=1", RANDOM),
    ("GET /callback?state=1&code={}", "5e" * 10),
    ("GET /callback?state=1&amp;code={}", f"4%2F0A{RANDOM}"),
    ("POST /token?device_code={} failed", RANDOM),
    ("GET /callback?code={}", "5e5e5e5e-5e5e-4e5e-8e5e-5e5e5e5e5e5e.5e5e5e5e-5e5e-4e5e-8e5e-5e5e5e5e5e5e"),
    ("next=%2F%3Faccess_token%3D{}", RANDOM),
    # Private keys in a diff, or with an end missing
    (f"E   + {BEGIN}\nE   + {{}}\nE   ...Full output truncated", KEY_LINE),
    (f"-{BEGIN}\n-{{}}\n-{END}", KEY_LINE),
    (f"db-1  | {{}}\ndb-1  | {END}", KEY_LINE[:40]),
    ("…\nE     {}\n…", KEY_LINE),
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
        "test_token[RS256-HS512-valid]",
        "test_token[ExpiredHS256JWTv2]",
        "accepts the token RS256-HS512-valid",
        "expected 3 tokens, got 4",
        "password must have 10 characters",
        '{"password": "must have 10 characters"}',
        "{'password': 'required', 'token': 'expired'}",
        "error: --password is required",
        "usage: login [--password PASSWORD] [--token <token>]",
        "docker login --password-stdin example.com",
        "--password ${{ secrets.DB_PASSWORD }}",
        "docker run -p 5432:5432 postgres",
        "mysql --port 3306 --protocol tcp",
        "--- PASS: TestParseURL/12345 (0.00s)",
        "PASS=120 FAIL=2 SHOULD_PASS=true TESTS_PASS=120",
        "USE_PW=true SKIP_PW=1 PW_VERSION=1.49.0",
        "GET /coupons?code=SUMMER2026&error_code=invalid_request_parameters",
        "GET /errors?code=404",
        "test_login[password-too_short_for_policy_2]",
        "test_token_IsRefusedAfter30Minutes",
        "test_secret_RotatesTLSv13KeysOnHTTP2",
        "test_token_RS256withECDSA384AndSHA512",
        "order 123456789:AAA",
        "PWD=/home/runner/work/shop2",
        'echo "CC_TOKEN=" >> "$GITHUB_ENV"',
        "cache_key: Linux-pip-requirements-3",
        "token org.apache.hadoop.security.TokenIdentifier",
        "test_sk_live_keys_are_refused_in_tests",
        "npm_config_registry_of_the_whole_workspace",
        f"-----BEGIN CERTIFICATE-----\n{KEY_LINE}\n-----END CERTIFICATE-----",
        f"test_decodes[{KEY_LINE}]",
        "digest\n" + "5e" * 32,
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


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_each_rule_finds_its_own_sample(rule):
    text = rule.sample.replace("{}", RANDOM)
    secrets = RuleSet([rule]).find_secrets(text)
    assert secrets
    assert RANDOM not in replace_spans(text, secrets)


PIECES = [
    *(
        "password",
        "DB_PASS",
        "token",
        "API_KEY",
        "Cookie",
        "Authorization",
        "Bearer ",
        "--password",
        "curl -u",
    ),
    *("=", ":", ": ", " ", "'", '"', "\\", "\n", "@", "://", "?", ";", ".", "-", "_", "[", "]", "(", ", "),
    *("eyJ", "ghp_", "sk-", "abc", "hunter2", RANDOM, KEY_LINE, JWT, BEGIN, END, "[redacted]"),
]


@seed(1)
@settings(max_examples=1000, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14))
def test_redacting_any_text_again_changes_nothing(pieces):
    once = redact("".join(pieces))
    assert redact(once) == once


@pytest.mark.parametrize("write", [junit, quiet_pytest_log])
def test_no_secret_is_left_in_what_a_reader_returns(write):
    output = write({f"test_auth[admin-{JWT}]": f"a.py:9: in call\n    send()\nE   OSError: DB_PASS={RANDOM}"})
    [file] = read_file(f"out-ghp_{RANDOM}" + "/deep" * 95, io.BytesIO(output))
    [failure] = file.reading.failures
    assert failure.test.title == "test_auth[admin-[redacted]]"
    assert "q7Zk" not in repr([file.name, failure, list(file.reading.tests)])


def test_cutting_a_line_leaves_no_half_of_a_secret():
    assert "hunter" not in shorten("redis://:hunter" + "s" * 100 + "@db", 50)
    assert "hunter" not in lines_printed_by_test(["." * 280 + " redis://:hunter" + "s" * 100 + "@db"])[0]


@pytest.mark.parametrize("cause_line", range(1, 6))
def test_an_excerpt_that_starts_and_ends_inside_a_key_shows_none_of_it(cause_line):
    assert "q7Zk" not in make_excerpt(Lines(1, [f"E   + {KEY_LINE}"] * 5), cause_line).text


def test_parameters_after_a_jwt_still_tell_tests_apart():
    signed = JWT + "q7Zkq7Z"
    assert from_pytest(f"a.py::test[{signed}-200]").key != from_pytest(f"a.py::test[{signed}-403]").key


def test_two_checks_that_differ_only_in_a_password_stay_two_failures():
    def fingerprint(line, password):
        text = f"test_a.py:{line}: in test_login\n    assert login(password='{password}')\nE   assert False"
        return compute_signature(Failure(None, Cause.TEST, redact(text))).fingerprint

    assert fingerprint(5, "hunter2") != fingerprint(6, "hunter3")


def test_jobs_that_differ_only_in_a_secret_stay_two_variants_and_shards_stay_one():
    first, first_shard, second = (
        redact_job_name(f"test (DB_PASS={secret} , shard {shard})")
        for secret, shard in [("hunter2", 1), ("hunter2", 2), ("hunter3", 1)]
    )
    assert "hunter" not in first
    assert redact_job_name(first) == first
    assert variant_name(first) == variant_name(first_shard) != variant_name(second)
