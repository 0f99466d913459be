r"""The rules that know a secret by what stands before it: a name, a flag, a header or an address.

A pattern starts at a keyword, which is often the end of a longer name: `token` in `access_token`.
`(?<=…)` looks at what comes before the keyword. `matching.py` says what keeps a pattern linear.
"""

from analysis.redaction import values
from analysis.redaction.matching import Rule
from analysis.redaction.patterns import (
    ANY_KEYWORDS,
    ANY_NAME,
    ARGUMENT,
    ASSIGN,
    AUTH_SCHEME,
    BARE_VALUE,
    FLAG_KEYWORDS,
    FLAG_START,
    NEXT_ITEM,
    OPEN,
    PASSWORD,
    PASSWORD_KEYWORDS,
    QUOTE,
    QUOTED_VALUE,
    RANDOM_VALUE,
    SPACES,
    TOKEN,
    TOKEN_KEYWORDS,
    UP_TO_FLAG,
    VAGUE,
    is_bare_password,
    is_bare_token,
)
from analysis.redaction.vendors import VENDOR_RULES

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
        "token as a URL's user, before a dummy password",
        sample="https://{}:x-oauth-basic@example.com",
        keywords=("://",),
        pattern=r"://(?P<secret>[\w-]{20,2000}+):[^\s/@]{0,200}+@",
        is_secret=values.is_random_or_hex,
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
        "OAuth code in a URL; a coupon's or an error's code stays",
        sample="https://example.com/callback?code={}&state=1",
        keywords=("code=",),
        pattern=r"(?:(?<=[?&;])|(?<=[?&;]device_)|(?<=[?&;]auth_))code=(?P<secret>[\w%+/.~-]{16,}+=*+)",
        is_secret=values.is_oauth_code,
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
        pattern=rf"(?i)authorization(?:{ASSIGN}(?:{OPEN}|\[)?|{NEXT_ITEM})"
        rf"(?:{AUTH_SCHEME} {{1,80}}+(?=[\w+/.~-]{{4}})|(?=[\w+/.~-]{{0,64}}\d)(?=[\w+/.~-]{{12}}))"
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
        "Basic credentials",
        sample="expected 'Basic {}'",
        keywords=("basic ",),
        pattern=rf"Basic {RANDOM_VALUE}",
        is_secret=values.is_random,
    ),
    Rule(
        "Cookie or Set-Cookie header",
        sample="{'Cookie': 'theme=dark; id={}'}",
        keywords=("cookie",),
        pattern=rf"(?i)cookie(?:: |s?{ASSIGN}(?:{OPEN}|\[)|{NEXT_ITEM}|:|=)"
        r"""(?P<secret>[\w.-]{1,100}+=(?>[^\r\n"'\\]|\\(?![\\"']))++)""",
    ),
    Rule(
        "cookie in a jar or a dict of cookies",
        sample="<RequestsCookieJar[<Cookie id={} for example.com/>]>",
        keywords=("cookie",),
        pattern=rf"(?i)cookies?[^\n]{{1,100}}?[=:] ?{QUOTE}?{RANDOM_VALUE}",
        is_secret=values.is_random_or_hex,
    ),
)

_COMMAND_RULES = (
    Rule(
        "environment variable, whatever its value looks like, unless GitHub has already starred it",
        sample="DB_PASSWORD={} make test",
        keywords=ANY_KEYWORDS,
        pattern=rf"(?=[A-Z]{{3}})(?!PASS=|PWD=){ANY_NAME}(?<=[A-Z])=[\"']?(?![$*=])"
        r"""(?P<secret>(?<=")\w[^"\n]{3,200}+(?="(?!\w))|[^\s"'\[\]]{4,}+)""",
    ),
    Rule(
        "environment variable with a short name",
        sample="DB_PASS={}",
        keywords=PASSWORD_KEYWORDS,
        pattern=rf"(?<=_)(?:PASS|PWD?)=[\"']?(?![/=]|\d{{1,4}}\b){ARGUMENT}",
        is_secret=values.is_any_value,
    ),
    Rule(
        "password flag",
        sample="docker login -u me --password {}",
        keywords=("pass",),
        pattern=r"(?:(?<=--)|(?<= -)|(?<=--db-)|(?<=--http-)|(?<=-store)|(?<=-key))"
        r"(?:passw(?:or)?d|passphrase|pass)"
        rf"(?:[ =]{QUOTE}?|{NEXT_ITEM}){ARGUMENT}",
        is_secret=values.is_argument,
    ),
    Rule(
        "other flag",
        sample="['deploy', '--api-key', '{}']",
        keywords=FLAG_KEYWORDS,
        pattern=rf" ?{FLAG_START}"
        r"(?:passw(?:or)?d|pass|secret|token|auth|(?:api|access|secret|private)[_-]?key)"
        rf"(?:[ =]{SPACES}{QUOTE}?|{NEXT_ITEM})(?!-){BARE_VALUE}",
        is_secret=is_bare_token,
    ),
    Rule(
        "curl's user and password",
        sample="curl -s -u me:{} https://example.com",
        keywords=("curl",),
        pattern=rf"curl\b{UP_TO_FLAG}(?:-u|--user)(?:[ =]?{QUOTE}?|{NEXT_ITEM})"
        rf"[\w.@-]{{0,100}}+:{ARGUMENT}",
        is_secret=values.is_any_value,
    ),
    Rule(
        "-p of a login command",
        sample="docker login -u me -p {} example.com",
        keywords=("login", "sshpass"),
        pattern=rf"""(?:(?<=[ "'])login|sshpass)(?=[ "']){UP_TO_FLAG}"""
        rf"-p(?: {QUOTE}?|{NEXT_ITEM}){ARGUMENT}",
        is_secret=values.is_password,
    ),
    Rule(
        "password piped to a login command",
        sample="echo {} | docker login --password-stdin",
        keywords=("echo ",),
        pattern=rf"echo (?:-n )?{QUOTE}?(?P<secret>[^\s\"']{{6,2000}}+){QUOTE}? ?\| ?[\w -]{{1,40}} login ",
        is_secret=values.is_password,
    ),
    Rule(
        "value that a step asks GitHub to mask",
        sample="echo ::add-mask::{}",
        keywords=("::add-mask::",),
        pattern=rf"::add-mask::{ARGUMENT}",
        is_secret=values.is_any_value,
    ),
    Rule(
        "-p of MySQL",
        sample="mysql -u root -p{} shop",
        keywords=("mysql",),
        pattern=rf"""mysql(?:dump|admin)?(?=[ "']){UP_TO_FLAG}-p{QUOTE}?{ARGUMENT}""",
        is_secret=values.is_password,
    ),
    Rule(
        "-a of Redis",
        sample="redis-cli -a {} ping",
        keywords=("redis-cli",),
        pattern=rf"redis-cli{UP_TO_FLAG}-a(?: {QUOTE}?|{NEXT_ITEM}){ARGUMENT}",
        is_secret=values.is_argument,
    ),
)

_NAMED_VALUE_RULES = (
    Rule(
        "password in quotes, as in JSON, code and reprs",
        sample='"password" : "{}"',
        keywords=PASSWORD_KEYWORDS,
        pattern=PASSWORD + ASSIGN + OPEN + QUOTED_VALUE,
        is_secret=values.is_password,
    ),
    Rule(
        "token in quotes",
        sample="token      = '{}'",
        keywords=TOKEN_KEYWORDS,
        pattern=TOKEN + ASSIGN + OPEN + QUOTED_VALUE,
        is_secret=values.is_quoted_token,
    ),
    Rule(
        "password without quotes, as in YAML and properties",
        sample="spring.datasource.password: {}",
        keywords=PASSWORD_KEYWORDS,
        pattern=rf"{PASSWORD}{ASSIGN}(?:{OPEN})?{BARE_VALUE}",
        is_secret=is_bare_password,
    ),
    Rule(
        "token without quotes",
        sample="X-Api-Key: {}",
        keywords=TOKEN_KEYWORDS,
        pattern=rf"{TOKEN}{ASSIGN}(?:{OPEN})?{BARE_VALUE}",
        is_secret=is_bare_token,
    ),
    Rule(
        "XML element",
        sample="<password>{}</password>",
        keywords=ANY_KEYWORDS,
        pattern=rf"{ANY_NAME}(?: [^<>\n]{{1,200}}+)?>(?:<!\[CDATA\[)?(?P<secret>[^\s<>\[\]]++)(?:</|\]\])",
        is_secret=values.is_password,
    ),
    Rule(
        "name and value side by side, as in XML properties and Kubernetes",
        sample='<property name="db.password" value="{}"/>',
        keywords=ANY_KEYWORDS,
        pattern=rf"{ANY_NAME}(?:{QUOTE},?|</\w{{1,10}}>)?\s{{0,80}}+"
        rf"(?:<value>|{QUOTE}?[Vv]alue{ASSIGN}{QUOTE}?){BARE_VALUE}",
        is_secret=is_bare_token,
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
        keywords=ANY_KEYWORDS,
        pattern=rf"{ANY_NAME}(?:{NEXT_ITEM}|: ?[|>]?-?\r?\n{SPACES}|: ?[\[<]|:? (?:is |was |[=!]==? )?)"
        rf"(?:{OPEN})?{RANDOM_VALUE}",
        is_secret=values.is_random,
    ),
    Rule(
        "random value of a vaguer name",
        sample='{"auth": "{}"}',
        keywords=("credential", "auth", "sess", "sid", "key", "pass", "pwd"),
        pattern=rf"{VAGUE}{ASSIGN}(?:{OPEN})?{RANDOM_VALUE}",
        is_secret=values.is_random_or_hex,
    ),
    Rule(
        "random value of a name that goes on after its keyword",
        sample="API_KEY_PROD={}",
        keywords=ANY_KEYWORDS,
        pattern=rf"(?:{ANY_NAME}[\w-]{{1,20}}+{ASSIGN}|PASS=)(?:{OPEN})?{RANDOM_VALUE}",
        is_secret=values.is_random,
    ),
    Rule(
        "random value in a call, alone or after a user's name",
        sample="auth=HTTPBasicAuth('me', '{}')",
        keywords=(*ANY_KEYWORDS, "auth", "credential"),
        pattern=rf"(?:{ANY_NAME}|(?i:auth|credentials?))(?:{ASSIGN})?\w{{0,30}}+\("
        rf"{OPEN}(?:[\w.@-]{{1,100}}+{NEXT_ITEM})?{RANDOM_VALUE}",
        is_secret=values.is_random,
    ),
    Rule(
        "random value in a test's name, right after what it is",
        sample="test_login[password-{}]",
        keywords=ANY_KEYWORDS,
        # A short piece after a dash is the test's next parameter, as in [token-…-403].
        # After an underscore a function's name may go on, so the value must be longer.
        pattern=rf"{ANY_NAME}(?:-|_(?=[A-Za-z0-9]{{32}}))"
        r"(?P<secret>[A-Za-z0-9+/]{16,}+(?>[_-][A-Za-z0-9+/]{8,}+)*+=*+)",
        is_secret=values.is_random_in_a_name,
    ),
    Rule(
        "session cookie",
        sample="{'sessionid': '{}'}",
        keywords=("sessionid",),
        pattern=rf"sessionid{ASSIGN}(?:{OPEN})?{RANDOM_VALUE}",
        is_secret=values.is_token,
    ),
)

# Every rule sees the same text. Where two find overlapping secrets, all of both goes.
RULES = VENDOR_RULES + _ADDRESS_RULES + _HEADER_RULES + _COMMAND_RULES + _NAMED_VALUE_RULES
