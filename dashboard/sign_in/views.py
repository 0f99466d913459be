"""Sending the browser to a provider, and taking it back. Each view is a 404 while its provider is off."""

from allauth.socialaccount.models import SocialAccount
from allauth.socialaccount.providers.base import AuthProcess, ProviderException
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from dashboard.access import instance_view, signed_in_user
from dashboard.audit import log_change
from dashboard.models import Provider, User
from dashboard.sign_in import providers
from dashboard.sign_in.handshakes import handshake_for
from dashboard.sign_in.hooks import refuse


@never_cache
@require_POST
def begin(request: HttpRequest, kind: str) -> HttpResponse:
    next_path = request.POST.get("next", "")
    if not (next_path.startswith("/") and url_has_allowed_host_and_scheme(next_path, None)):
        next_path = "/"
    return _send_to_provider(request, _provider_or_404(kind), process=AuthProcess.LOGIN, next_url=next_path)


@never_cache
@require_GET
def callback(request: HttpRequest, kind: str) -> HttpResponse:
    provider = _provider_or_404(kind)
    view = OAuth2CallbackView.adapter_view(handshake_for(request, provider))
    try:
        response: HttpResponse = view(request)
    except ProviderException as error:
        return refuse(request, f"Signing in with {provider.name} failed. {error}")
    return response


@never_cache
@instance_view(writes=True)
@require_POST
def connect(request: HttpRequest, kind: str) -> HttpResponse:
    user = _invited_user_or_404(request)
    return _send_to_provider(request, _provider_or_404(kind), process=AuthProcess.CONNECT, data=user.pk)


@instance_view(writes=True)
@require_POST
def disconnect(request: HttpRequest, kind: str) -> HttpResponse:
    provider = _provider_or_404(kind)
    SocialAccount.objects.filter(user=_invited_user_or_404(request), provider=provider.issuer).delete()
    log_change(request, "A provider was disconnected from an account", provider=provider.name)
    messages.success(request, f"{provider.name} no longer signs you in to this account.")
    return redirect("account")


def _send_to_provider(request: HttpRequest, provider: Provider, **state: object) -> HttpResponse:
    try:
        address = handshake_for(request, provider).get_provider().redirect(request, **state)["Location"]
    except ProviderException as error:
        return refuse(request, f"Signing in with {provider.name} failed. {error}")
    # Not a redirect: browsers hold each redirect after a form to our Content-Security-Policy, and we can't
    # know through which sites a provider will send them.
    response = render(request, "setup/to_provider.html", {"provider": provider, "address": address})
    response["Refresh"] = f"0; url={address}"
    return response


def _provider_or_404(kind: str) -> Provider:
    for provider in providers.turned_on():
        if provider.kind == kind:
            return provider
    raise Http404


def _invited_user_or_404(request: HttpRequest) -> User:
    """Return the user, unless a provider manages them: it must stay their only way in."""
    user = signed_in_user(request)
    if user.managed_by:
        raise Http404
    return user
