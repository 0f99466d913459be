"""The providers that an admin has set up."""

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse

from dashboard.models import Provider, ProviderKind, User
from github_api import credentials, vault

WOULD_LOCK_OUT = (
    "You sign in this way, so you would be locked out. "
    "Ask an admin who has a password, or run `flakeboard login` on the server."
)


def turned_on() -> QuerySet[Provider]:
    return Provider.objects.filter(is_on=True).order_by("kind")


def connections_of(user: User) -> list[tuple[Provider, bool]]:
    """Return each provider that is on, and whether it signs this user in."""
    issuers = set(SocialAccount.objects.filter(user=user).values_list("provider", flat=True))
    return [(provider, provider.issuer in issuers) for provider in turned_on()]


def save(provider: Provider) -> None:
    """Store a provider. If that may shut someone out, everyone whom it manages must sign in again."""
    with transaction.atomic():
        before = Provider.objects.filter(pk=provider.pk).first()
        provider.save()
        if before is None:
            return
        is_same_client = (before.issuer, before.client_id) == (provider.issuer, provider.client_id)
        allows_as_many = set(before.allowed) <= set(provider.allowed)
        if not (provider.is_on and is_same_client and allows_as_many):
            provider.admissions.all().delete()


def stored_or_new(kind: str) -> Provider:
    provider = Provider.objects.filter(kind=kind).first() or Provider(kind=kind)
    if kind == ProviderKind.GITHUB:
        provider.name = "GitHub"
        provider.issuer = credentials.web_root()
    return provider


def save_app_client(client: credentials.SignInClient) -> None:
    """Have sign-in with GitHub go through a new App. This turns nothing on."""
    if not (client.id and client.secret):
        return
    provider = stored_or_new(ProviderKind.GITHUB)
    provider.client_id = client.id
    provider.sealed_client_secret = vault.seal(client.secret)
    save(provider)


def site_address(request: HttpRequest) -> str:
    """Return where another site must send the browser back to: the host that has its cookie."""
    return settings.CONFIGURED_URL or f"{request.scheme}://{request.get_host()}"


def callback_url(request: HttpRequest, kind: str) -> str:
    return site_address(request) + reverse("sign-in-callback", args=[kind])
