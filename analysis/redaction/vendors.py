"""Rules for tokens that their issuers mark with a prefix, and for JWTs and webhook addresses."""

import re

from analysis.redaction.matching import Rule
from analysis.redaction.values import has_digit_or_capital

# Not in the middle of a word, as `sk-` is in `task-runner`. `\n` and `%20` are no part of a word.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_LETTERS = "[A-Za-z0-9]"

# A signature may hold dashes, but so may a test's name: `test_login[JWT-403]` is not `test_login[JWT-200]`.
# So it ends at the length that RS256, HS512 (or ES256), HS384 or HS256 gives it, if little follows.
_SIGNATURE = r"(?:(?:[\w-]{342}|[\w-]{86}|[\w-]{64}|[\w-]{43})(?=(?>-[\w-]{0,40}+)?+(?![\w-]))|[\w-]*+)"
_JWT = rf"eyJ[\w-]{{8,}}+(?:\.{{1,3}}+[\w-]{{8,}}+(?:\.{{1,3}}+{_SIGNATURE})?)?"
# The start of a JWT whose header is `{"alg"`, `{"typ"` or `{"kid"`.
_JWT_HEADERS = ("eyJhbGci", "eyJ0eXAi", "eyJraWQi")


def _is_jwt(value: str) -> bool:
    """True if it has three parts, or was cut off after a JWT's header. Any JSON in Base64 starts with eyJ."""
    return value.count(".") >= 2 or ("." in value and value.startswith(_JWT_HEADERS)) or ".eyJ" in value


def _prefixed(vendor: str, keywords: str, prefix: str, body: str, sample: str) -> Rule:
    """Make the rule for a token that starts with `prefix`. A body of plain words is no token."""
    prefix_pattern = re.compile(prefix)

    def is_secret(token: str) -> bool:
        return has_digit_or_capital(prefix_pattern.sub("", token, count=1))

    pattern = rf"{_WORD_START}(?P<secret>(?:{prefix}){body})"
    return Rule(f"{vendor} token", sample, tuple(keywords.split()), pattern, is_secret)


VENDOR_RULES = (
    Rule(
        "JWT",
        sample="test_login[admin-eyJ{}.eyJ{}.{}]",
        keywords=("eyj",),
        pattern=rf"(?P<secret>{_JWT})",
        is_secret=_is_jwt,
    ),
    Rule(
        "GitHub App installation token, as issued since 2026",
        sample="ghs_1234_eyJ{}.{}-{}",
        keywords=("ghs_",),
        pattern=r"(?P<secret>ghs_\d{1,20}+_[\w-]{8,}+(?>\.{1,3}+[\w-]++)*+)",
    ),
    Rule(
        "GitHub token",
        sample="ghp_{}",
        keywords=("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        pattern=r"(?P<secret>(?:gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{20})\w*+)",
    ),
    Rule(
        "AWS access key",
        sample="AKIA" + "Q7ZK" * 4,
        keywords=("akia", "asia"),
        pattern=rf"{_WORD_START}(?P<secret>A[KS]IA[A-Z0-9]{{16}})(?![A-Za-z0-9])",
    ),
    # The vendor, the keywords, the prefix, what follows it, and a sample.
    _prefixed("Flakeboard", "flakeboard_", "flakeboard_", "[0-9a-f]{40}", "flakeboard_" + "5e" * 20),
    _prefixed("Flakeboard personal", "fbp_", "fbp_", "[0-9a-f]{40}", "fbp_" + "5e" * 20),
    _prefixed("Google API", "aiza", "AIza", r"[\w-]{35}", "AIza{}"),
    _prefixed("Google OAuth", "ya29. gocspx-", r"ya29\.(?:c\.)?|GOCSPX-", r"[\w-]{20,}+", "ya29.{}"),
    _prefixed(
        "GitLab",
        "glpat- gldt- glrt- glptt- glcbt-",
        "gl(?:pat|dt|rt|ptt|cbt)-",
        r"[\w-]{16,}+(?:\.\w{2}\.\w{9}\b|\.\w{9}\b)?",
        "glpat-{}",
    ),
    _prefixed("Slack", "xox xapp-", r"(?:xox[abeoprs]|xapp)-(?=\d)", r"[\w-]{17,}+", "xoxb-1-{}"),
    _prefixed("PyPI", "pypi-ag", "pypi-(?=Ag)", r"[\w-]{18,}+", "pypi-Ag{}"),
    _prefixed("npm", "npm_", "npm_", _LETTERS + "{30,}+", "npm_{}"),
    _prefixed("RubyGems", "rubygems_", "rubygems_", _LETTERS + "{32,}+", "rubygems_{}"),
    _prefixed("Docker Hub", "dckr_", "dckr_[po]at_", r"[\w-]{20,}+", "dckr_pat_{}"),
    _prefixed("Hugging Face", "hf_", "hf_", _LETTERS + "{30,}+", "hf_{}"),
    _prefixed("OpenAI or Anthropic", "sk-", "sk-", r"[\w-]{32,}+", "sk-proj-{}"),
    _prefixed("Stripe", "sk_ rk_ whsec_", "[sr]k_(?:live|test|prod)_|whsec_", r"\w{16,}+", "sk_live_{}"),
    _prefixed("SendGrid", "sg.", r"SG\.", r"[\w-]{20,40}+\.[\w-]{20,}+", "SG.{}.{}"),
    _prefixed("Shopify", "shp", "shp(?:at|ca|pa|ss)_", _LETTERS + "{32,}+", "shpat_{}"),
    _prefixed("DigitalOcean", "dop_ doo_ dor_", "do[por]_v1_", _LETTERS + "{32,}+", "dop_v1_{}"),
    _prefixed("Databricks", "dapi", "dapi", "[0-9a-f]{32,}+", "dapi" + "5e" * 16),
    _prefixed("Vault", "hvs. hvb.", r"hv[sb]\.", r"[\w-]{24,}+", "hvs.{}"),
    _prefixed("Doppler", "dp.pt.", r"dp\.pt\.", _LETTERS + "{32,}+", "dp.pt.{}"),
    _prefixed("Pulumi", "pul-", "pul-", _LETTERS + "{32,}+", "pul-{}"),
    _prefixed("Grafana", "glsa_ glc_", "glsa_|glc_", r"[\w+/]{32,}+=*+", "glsa_{}"),
    _prefixed("Sentry", "sntry", "sntry[su]_", r"[\w+/=]{32,}+", "sntryu_{}"),
    _prefixed("PlanetScale", "pscale_", "pscale_(?:tkn|pw|oauth)_", r"[\w-]{32,}+", "pscale_pw_{}"),
    _prefixed("Linear", "lin_api_", "lin_api_", _LETTERS + "{32,}+", "lin_api_{}"),
    _prefixed("Postman or New Relic", "pmak- nrak-", "PMAK-|NRAK-", r"[\w-]{27,}+", "PMAK-{}"),
    _prefixed("age", "age-secret-key-", "AGE-SECRET-KEY-", _LETTERS + "{32,}+", "AGE-SECRET-KEY-{}"),
    Rule(
        "Slack webhook",
        sample="https://hooks.slack.com/services/T0/B0/{}",
        keywords=("hooks.slack.com",),
        pattern=r"hooks\.slack\.com/\w{1,20}/(?P<secret>[\w/]++)",
    ),
    Rule(
        "Discord webhook",
        sample="https://discord.com/api/webhooks/1/{}",
        keywords=("discord",),
        pattern=r"discord(?:app)?\.com/api/webhooks/(?P<secret>[\w/-]++)",
    ),
    Rule(
        "Teams webhook",
        sample="https://acme.webhook.office.com/webhookb2/{}",
        keywords=("/webhookb2/",),
        pattern=r"/webhookb2/(?P<secret>[\w/@-]++)",
    ),
    Rule(
        "Telegram bot token",
        sample="123456789:AA{}",
        keywords=(":aa",),
        pattern=r"(?<=\d{6}):(?P<secret>AA[\w-]{30,}+)",
    ),
    Rule(
        "Telegram bot's address",
        sample="https://api.telegram.org/bot12345:{}/getMe",
        keywords=("telegram.org/bot",),
        pattern=r"telegram\.org/bot\d{1,20}+:(?P<secret>[\w-]++)",
    ),
)
