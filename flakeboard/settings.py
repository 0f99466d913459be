"""Settings, all from the environment. None is needed to start. See docs/reference/settings.md."""

from importlib.metadata import distribution
from pathlib import Path

import django_stubs_ext

from flakeboard import environment as env

django_stubs_ext.monkeypatch()

HOME = env.home()
ADDRESS_FILE = HOME / "address"
CONFIGURED_URL = env.url("FLAKEBOARD_URL")
SITE_URL = CONFIGURED_URL or env.last_address(ADDRESS_FILE)
PUBLIC = env.flag("FLAKEBOARD_PUBLIC")
RETENTION_DAYS = env.count("FLAKEBOARD_RETENTION_DAYS", 400)
REDIS_URL = env.url("REDIS_URL", schemes=("redis", "rediss"))
GITHUB_API_URL = env.url("GITHUB_API_URL", "https://api.github.com")
GITHUB_TOKEN = env.text("GITHUB_TOKEN")
GITHUB_WEBHOOK_SECRET = env.text("GITHUB_WEBHOOK_SECRET")

SECRET_KEY_IS_LOCAL = not env.text("FLAKEBOARD_SECRET_KEY")
SECRET_KEY = env.text("FLAKEBOARD_SECRET_KEY") or env.secret_key(HOME)
DATABASES = {"default": env.database(HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth.account",
    "allauth.socialaccount",
    "django_htmx",
    "flakeboard",
    "history",
    "ingest",
    "notifications",
    "bot",
    "dashboard",
]
MIDDLEWARE = [
    "dashboard.middleware.health_check",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "dashboard.middleware.content_security_policy",
    "dashboard.submissions.SubmitOnceMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "dashboard.middleware.check_admission",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.middleware.explain_form_addresses",
]
ROOT_URLCONF = "flakeboard.urls"
WSGI_APPLICATION = "flakeboard.wsgi.application"

AUTH_USER_MODEL = "dashboard.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "/"
# allauth does only the handshake with GitHub or an OIDC provider: see `dashboard.sign_in`.
SOCIALACCOUNT_ADAPTER = "dashboard.sign_in.hooks.Hooks"
SOCIALACCOUNT_STORE_TOKENS = False  # it would store them unencrypted
SOCIALACCOUNT_REQUESTS_TIMEOUT = 15  # seconds
ACCOUNT_USER_MODEL_EMAIL_FIELD = None
CSRF_FAILURE_VIEW = "dashboard.errors.stale_form"
# Cookies ignore ports, and a laptop runs other Django sites.
SESSION_COOKIE_NAME = "flakeboard_session"
DATA_UPLOAD_MAX_NUMBER_FILES = 500  # each may hold a temporary file open

# A checkout has templates/ and static/ at its top; a wheel has them inside the dashboard app.
_CHECKOUT = Path(__file__).resolve().parent.parent
_IN_CHECKOUT = (_CHECKOUT / "manage.py").exists() and (_CHECKOUT / "templates").is_dir()
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_CHECKOUT / "templates"] if _IN_CHECKOUT else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
# For Swagger UI. If ninja were an installed app, every command would import it.
STATICFILES_DIRS = [str(distribution("django-ninja").locate_file("ninja/static"))]
if _IN_CHECKOUT:
    STATICFILES_DIRS.insert(0, str(_CHECKOUT / "static"))
WHITENOISE_USE_FINDERS = True

ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", env.hostname(SITE_URL)]
CSRF_TRUSTED_ORIGINS = [SITE_URL]
if SITE_URL.startswith("https://"):
    # We never speak TLS ourselves, so there is a proxy in front.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

_LOG_LEVEL = env.choice("FLAKEBOARD_LOG_LEVEL", ("info", "warning", "error"), "warning").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"fields": {"()": "flakeboard.logs.FieldsFormatter"}},
    "filters": {"repeats": {"()": "flakeboard.logs.RepeatedErrorFilter"}},
    "handlers": {
        "console": {"class": "logging.StreamHandler", "formatter": "fields", "filters": ["repeats"]}
    },
    "root": {"handlers": ["console"], "level": _LOG_LEVEL},
    "loggers": {
        "apprise": {"level": "CRITICAL"},  # below that, it quotes parts of addresses
        "celery": {"level": "WARNING"},  # below that, it logs every wake-up
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
