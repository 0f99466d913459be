r"""The rules that know a secret by what stands before it: a name, a flag, a header or an address.

A pattern starts at a keyword, which is often the end of a longer name: `token` in `access_token`.
`(?<=…)` looks at what comes before the keyword. `matching.py` says what keeps a pattern linear.
"""

from analysis.redaction import values
from analysis.redaction.matching import Rule
from analysis.redaction.vendors import VENDOR_RULES


def _after(*words: str) -> str:
    """Return a pattern that matches right after one of the words, or after it and one separator."""
    choices = [f"(?<={word})|(?<={word}[_. -])" for word in words]
    return f"(?:{'|'.join(choices)})"


# A bare `PASS:` is a test's result, and a bare `PWD=` is a folder.
_PASSWORD = r"""(?i:passw(?:or)?d|pass_?phrase|(?<=[\w."'-])pwd|(?<=[_."'-])pass|(?-i:(?<=[a-z])Pass))"""
_PASSWORD_KEYWORDS = ("pass", "pwd")
_KIND_OF_KEY = _after(
    "api", "access", "account", "secret", "private", "signing", "encryption", "master", "license", "auth"
)
_TOKEN = rf"(?i:secret(?:_key_base)?|token|(?=key){_KIND_OF_KEY}key)"
_TOKEN_KEYWORDS = ("secret", "token", "key")
# These often name something harmless, so only a random value after them counts.
_VAGUE = r"(?i:credentials?|auth|session(?:[_-]?id)?|sessid|(?<=[_-])key(?:-data)?|(?-i:pass|pwd))"
_ANY_NAME = rf"(?:{_PASSWORD}|{_TOKEN})"
_ANY_KEYWORDS = _PASSWORD_KEYWORDS + _TOKEN_KEYWORDS

# Also as it is escaped in JSON inside JSON, and in XML.
_QUOTE = r"""(?:\\{0,7}+["'`]|&quot;|&#34;|&#39;)"""
_SPACES = r"[ \t]{0,80}+"
# From a name's end to its value: `=`, `" : `, `'] = `, ` => `, and `: str = ` in code.
_ASSIGN = rf"{_QUOTE}?\]?{_SPACES}(?:: ?(?:str|string|String) ?=|=>|:=|[:=]|%3[AD]){_SPACES}"
# A value's opening quote, and what may wrap it: b'…', ["…"], Some("…") and []string{"…"}.
_OPEN = rf"(?:\[|Some\(|\[\]string\{{)?[bu]?{_QUOTE}"
# From one item of a list to the next: `', '`.
_NEXT_ITEM = rf"{_QUOTE}, ?[bu]?{_QUOTE}"

# A name that is followed by `(` or `[` is code.
_BARE_VALUE = r"(?P<secret>[\w+/.~!@#$%^*-]++=*+[(\[]?+)"
_RANDOM_VALUE = r"(?P<secret>[\w+/.~-]{16,}+=*+)"
# One with a space in it is more likely a sentence: {"password": "must have 10 characters"}.
_QUOTED_CHARACTER = r"""(?:(?!&quot;|&#3[49];)[^\s"'`\\]|\\(?![\\"'])|\\\\(?![\\"']))"""
_QUOTED_VALUE = rf"(?P<secret>{_QUOTED_CHARACTER}++)(?={_QUOTE}|\r?\n|$)"
# All that stands between two quotes, or else one word that is no flag.
_ARGUMENT = r"""(?P<secret>(?<=")[^"\n]{3,200}+(?=")|(?<=')[^'\n]{3,200}+(?=')|(?![-<])[^\s"'`\[\]]{3,}+)"""
# A flag starts with a dash, and may have words before the keyword: `--db-password`.
_FLAG_START = r"(?<![\w-])--?(?:[a-z]{1,20}+[_-]){0,3}?"
# The rest of a command's line, up to one of its flags.
_UP_TO_FLAG = r"""[^\n|;&]{0,200}?[ "']"""
_AUTH_SCHEME = r"(?:basic|bearer|token|digest|negotiate|ntlm|apikey)"


def _is_bare_token(value: str) -> bool:
    return not value.endswith(("(", "[")) and values.is_token(value)


def _is_bare_password(value: str) -> bool:
    return not value.endswith(("(", "[")) and values.is_password(value)


_ADDRESS_RULES = (
    Rule(
        "password in a URL",
        sample="postgres://app:{}@db.example.com/shop",
        keywords=("://",),
        pattern=r"""://[^\s/:"'\[]{0,200}+:(?P<secret>[^\s/"'\[]{1,2000})(?=@)""",
    ),
    Rule(
        "Base64 password in a URL, whose slashes were not escaped",
        sample="amqp://app:a/{}@example.com",
        keywords=("://",),
        pattern=r"://[\w.-]{0,200}+:(?!\d{1,5}/)(?P<secret>[\w+/=]{16,200}+)@",
        is_secret=values.is_random,
    ),
    Rule(
        "token as a URL's user",
        sample="https://{}@example.com/shop.git",
        keywords=("://",),
        pattern=r"://(?P<secret>[\w-]{20,2000}+)@",
    ),
    Rule(
        "parameter of a URL or a connection string",
        sample="https://example.com/a.zip?se=2030&sig={}&sp=r",
        keywords=("?", "&", ";"),
        pattern=r"(?i)[?&;](?:[\w-]{0,30}[_-])?"
        r"(?:sig|signature|credential|token|key|apikey|secret|password|jwt|(?<=;)pwd(?!=/))="
        r"""(?P<secret>[^\s&"'<>\[\])]++)""",
    ),
    Rule(
        "password of a connection string, in braces or after a space",
        sample="Server=db; Password={};",
        keywords=("; p", ";p"),
        pattern=r"""; ?(?:Password|Pwd|PWD)=(?!/)(?P<secret>\{[^}\n]{1,200}+\}|[^\s;"'\[]++)""",
    ),
    Rule(
        "password in a Go MySQL address",
        sample="app:{}@tcp(db:3306)/shop",
        keywords=("@tcp(",),
        pattern=r"(?<=\w):(?P<secret>[^\s:\[]+)@tcp\(",
        looks_back=100,
    ),
    Rule(
        "password in an Oracle address",
        sample="jdbc:oracle:thin:app/{}@db:1521/shop",
        keywords=("jdbc:oracle:",),
        pattern=r"jdbc:oracle:\w{1,10}+:\w{1,100}+/(?P<secret>[^\s@\[]{1,200}+)@",
    ),
)

_HEADER_RULES = (
    Rule(
        "Authorization header",
        sample="> Authorization: Basic {}",
        keywords=("authorization",),
        pattern=rf"(?i)authorization(?:{_ASSIGN}(?:{_OPEN}|\[)?|{_NEXT_ITEM})"
        rf"(?:{_AUTH_SCHEME} {{1,80}}+(?=[\w+/.~-]{{4}})|(?=[\w+/.~-]{{0,64}}\d)(?=[\w+/.~-]{{12}}))"
        r"(?P<secret>[\w+/.~=:-]++)",
    ),
    Rule(
        "bearer token",
        sample="sent Bearer {}",
        keywords=("bearer ",),
        pattern=r"(?i)\bbearer (?P<secret>[\w+/.~!@#$%^*-]++=*+)",
        is_secret=values.is_token,
    ),
    Rule(
        "Cookie or Set-Cookie header",
        sample="{'Cookie': 'theme=dark; id={}'}",
        keywords=("cookie",),
        pattern=rf"(?i)cookie(?:: |s?{_ASSIGN}(?:{_OPEN}|\[)|{_NEXT_ITEM}|:|=)"
        r"""(?P<secret>[\w.-]{1,100}+=(?:[^\r\n"'\\]|\\(?![\\"']))++)""",
    ),
    Rule(
        "cookie in a jar or a dict of cookies",
        sample="<RequestsCookieJar[<Cookie id={} for example.com/>]>",
        keywords=("cookie",),
        pattern=rf"(?i)cookies?[^\n]{{1,100}}?[=:] ?{_QUOTE}?{_RANDOM_VALUE}",
        is_secret=values.is_random_or_hex,
    ),
)

_COMMAND_RULES = (
    Rule(
        "environment variable, whatever its value looks like, unless GitHub has already starred it",
        sample="DB_PASSWORD={} make test",
        keywords=_ANY_KEYWORDS,
        pattern=rf"(?=[A-Z]{{3}})(?!PASS=|PWD=){_ANY_NAME}(?<=[A-Z])=[\"']?(?![$*=])"
        r"""(?P<secret>(?<=")\w[^"\n]{3,200}+(?="(?!\w))|[^\s"'\[\]]{4,}+)""",
    ),
    Rule(
        "environment variable with a short name",
        sample="DB_PASS={}",
        keywords=_PASSWORD_KEYWORDS,
        pattern=rf"(?<=_)(?:PASS|PWD)=[\"']?(?![/=]|\d{{1,4}}\b){_ARGUMENT}",
        is_secret=values.is_any_value,
    ),
    Rule(
        "password flag",
        sample="docker login -u me --password {}",
        keywords=("pass",),
        pattern=r"(?:(?<=--)|(?<= -)|(?<=--db-)|(?<=--http-)|(?<=-store)|(?<=-key))"
        r"(?:passw(?:or)?d|passphrase|pass)"
        rf"(?:[ =]{_QUOTE}?|{_NEXT_ITEM}){_ARGUMENT}",
        is_secret=values.is_argument,
    ),
    Rule(
        "other flag",
        sample="['deploy', '--api-key', '{}']",
        keywords=("--", " -"),
        pattern=rf" ?{_FLAG_START}"
        r"(?:passw(?:or)?d|pass|secret|token|auth|(?:api|access|secret|private)[_-]?key)"
        rf"(?:[ =]{_SPACES}{_QUOTE}?|{_NEXT_ITEM})(?!-){_BARE_VALUE}",
        is_secret=_is_bare_token,
    ),
    Rule(
        "curl's user and password",
        sample="curl -s -u me:{} https://example.com",
        keywords=("curl",),
        pattern=rf"curl\b{_UP_TO_FLAG}(?:-u|--user)(?:[ =]?{_QUOTE}?|{_NEXT_ITEM})"
        rf"[\w.@-]{{0,100}}+:{_ARGUMENT}",
        is_secret=values.is_any_value,
    ),
    Rule(
        "-p of a login command",
        sample="docker login -u me -p {} example.com",
        keywords=("login", "sshpass"),
        pattern=rf"""(?:(?<=[ "'])login|sshpass)(?=[ "']){_UP_TO_FLAG}"""
        rf"-p(?: {_QUOTE}?|{_NEXT_ITEM}){_ARGUMENT}",
        is_secret=values.is_password,
    ),
    Rule(
        "-p of MySQL",
        sample="mysql -u root -p{} shop",
        keywords=("mysql",),
        pattern=rf"""mysql(?:dump|admin)?(?=[ "']){_UP_TO_FLAG}-p{_QUOTE}?{_ARGUMENT}""",
        is_secret=values.is_password,
    ),
    Rule(
        "-a of Redis",
        sample="redis-cli -a {} ping",
        keywords=("redis-cli",),
        pattern=rf"redis-cli{_UP_TO_FLAG}-a(?: {_QUOTE}?|{_NEXT_ITEM}){_ARGUMENT}",
        is_secret=values.is_argument,
    ),
)

_NAMED_VALUE_RULES = (
    Rule(
        "password in quotes, as in JSON, code and reprs",
        sample='"password" : "{}"',
        keywords=_PASSWORD_KEYWORDS,
        pattern=_PASSWORD + _ASSIGN + _OPEN + _QUOTED_VALUE,
        is_secret=values.is_password,
    ),
    Rule(
        "token in quotes",
        sample="token      = '{}'",
        keywords=_TOKEN_KEYWORDS,
        pattern=_TOKEN + _ASSIGN + _OPEN + _QUOTED_VALUE,
        is_secret=values.is_quoted_token,
    ),
    Rule(
        "password without quotes, as in YAML and properties",
        sample="spring.datasource.password: {}",
        keywords=_PASSWORD_KEYWORDS,
        pattern=rf"{_PASSWORD}{_ASSIGN}(?:{_OPEN})?{_BARE_VALUE}",
        is_secret=_is_bare_password,
    ),
    Rule(
        "token without quotes",
        sample="X-Api-Key: {}",
        keywords=_TOKEN_KEYWORDS,
        pattern=rf"{_TOKEN}{_ASSIGN}(?:{_OPEN})?{_BARE_VALUE}",
        is_secret=_is_bare_token,
    ),
    Rule(
        "XML element",
        sample="<password>{}</password>",
        keywords=_ANY_KEYWORDS,
        pattern=rf"{_ANY_NAME}(?: [^<>\n]{{1,200}}+)?>(?:<!\[CDATA\[)?(?P<secret>[^\s<>\[\]]++)(?:</|\]\])",
        is_secret=values.is_password,
    ),
    Rule(
        "name and value side by side, as in XML properties and Kubernetes",
        sample='<property name="db.password" value="{}"/>',
        keywords=_ANY_KEYWORDS,
        pattern=rf"{_ANY_NAME}(?:{_QUOTE},?|</\w{{1,10}}>)?\s{{0,80}}+"
        rf"(?:<value>|{_QUOTE}?[Vv]alue{_ASSIGN}{_QUOTE}?){_BARE_VALUE}",
        is_secret=_is_bare_token,
    ),
    Rule(
        "SQL password",
        sample="CREATE USER app WITH PASSWORD '{}'",
        keywords=("identified by '", "password '"),
        pattern=r"(?:IDENTIFIED BY|PASSWORD) '(?P<secret>[^'\n]{1,200}+)'",
    ),
    Rule(
        "random value in a sentence, a pair, a comparison or a YAML block",
        sample="the token '{}' has expired",
        keywords=_ANY_KEYWORDS,
        pattern=rf"{_ANY_NAME}(?:{_NEXT_ITEM}|: ?[|>]?-?\r?\n{_SPACES}|:? ?[\[<]|:? (?:is |was |[=!]==? )?)"
        rf"(?:{_OPEN})?{_RANDOM_VALUE}",
        is_secret=values.is_random,
    ),
    Rule(
        "random value of a vaguer name",
        sample='{"auth": "{}"}',
        keywords=("credential", "auth", "sess", "key", "pass", "pwd"),
        pattern=rf"{_VAGUE}{_ASSIGN}(?:{_OPEN})?{_RANDOM_VALUE}",
        is_secret=values.is_random_or_hex,
    ),
    Rule(
        "session cookie",
        sample="{'sessionid': '{}'}",
        keywords=("sessionid",),
        pattern=rf"sessionid{_ASSIGN}(?:{_OPEN})?{_RANDOM_VALUE}",
        is_secret=values.is_token,
    ),
)

# Every rule sees the same text. Where two find overlapping secrets, all of both goes.
RULES = VENDOR_RULES + _ADDRESS_RULES + _HEADER_RULES + _COMMAND_RULES + _NAMED_VALUE_RULES
