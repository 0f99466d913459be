"""The page on which an admin turns sign-in with GitHub or an OIDC provider on and off."""

import re
from typing import Any

from allauth.socialaccount.providers.base import ProviderException
from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from dashboard.access import instance_view, signed_in_user
from dashboard.audit import log_change
from dashboard.models import Provider, ProviderKind
from dashboard.sign_in import discovery, providers
from dashboard.stale_forms import StaleCheckMixin
from github_api import vault


class NamesField(forms.CharField):
    """Names with commas or spaces between them, each of which must match `pattern`."""

    def __init__(self, pattern: str, advice: str, **options: Any) -> None:
        super().__init__(max_length=1000, **options)
        self.pattern = pattern
        self.advice = advice

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, list):
            return ", ".join(value)
        return value

    def clean(self, value: Any) -> list[str]:
        names = super().clean(value).lower().replace(",", " ").split()
        if not names or not all(re.fullmatch(self.pattern, name, re.ASCII) for name in names):
            raise forms.ValidationError(self.advice)
        return sorted(set(names))


class ProviderForm(StaleCheckMixin, forms.ModelForm[Provider]):
    kind: ProviderKind

    client_id = forms.CharField(label="Client ID", max_length=191)
    client_secret = forms.CharField(
        max_length=1000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is stored encrypted, and never shown again.",
    )

    def __init__(self, data: QueryDict | None = None) -> None:
        super().__init__(data, instance=providers.stored_or_new(self.kind), prefix=self.kind)
        if self.instance.sealed_client_secret:
            self.fields["client_secret"].required = False
            self.fields["client_secret"].help_text = "One is stored, encrypted. Leave this empty to keep it."

    def stored_values(self) -> dict[str, Any]:
        # Saving turns the provider on, which must not undo another admin's turning it off.
        state = "It has been turned on." if self.instance.is_on else "It has been turned off."
        return super().stored_values() | {"state": state}

    def clean(self) -> None:
        # The stored secret belongs to the stored client, and must never be sent to another provider.
        is_new_client = "issuer" in self.changed_data or "client_id" in self.changed_data
        if is_new_client and self.cleaned_data.get("client_secret") == "":
            self.add_error("client_secret", "This is another client, so enter its secret.")

    def turn_on(self) -> Provider:
        if self.cleaned_data["client_secret"]:
            self.instance.sealed_client_secret = vault.seal(self.cleaned_data["client_secret"])
        self.instance.is_on = True
        providers.save(self.instance)
        return self.instance


class GitHubForm(ProviderForm):
    kind = ProviderKind.GITHUB

    allowed = NamesField(
        r"[\w-]+",
        "Write each organization as it stands in its address on GitHub, such as pallets.",
        label="Organizations",
        help_text="Only their members may sign in. The App must be installed on each.",
        widget=forms.TextInput({"placeholder": "acme, acme-labs"}),
    )

    class Meta:
        model = Provider
        fields = ["allowed", "client_id", "client_secret"]


class OidcForm(ProviderForm):
    kind = ProviderKind.OIDC

    allowed = NamesField(
        r"\*|[a-z0-9][a-z0-9.-]*",
        "Write domains such as example.com, or * for everyone.",
        label="Email domains",
        help_text="People need a verified address there. Write * for everyone the provider lets in.",
        widget=forms.TextInput({"placeholder": "example.com"}),
    )

    class Meta:
        model = Provider
        fields = ["name", "issuer", "allowed", "client_id", "client_secret"]
        labels = {"name": "Name on the button"}
        widgets = {
            "name": forms.TextInput({"placeholder": "Okta"}),
            "issuer": forms.TextInput({"placeholder": "https://example.okta.com"}),
        }

    def clean_issuer(self) -> str:
        try:
            return str(discovery.discover(self.cleaned_data["issuer"])["issuer"])
        except ProviderException as error:
            raise forms.ValidationError(str(error)) from None


FORMS: dict[str, type[ProviderForm]] = {ProviderKind.GITHUB: GitHubForm, ProviderKind.OIDC: OidcForm}


@instance_view(admin=True)
@require_safe
def page(request: HttpRequest) -> HttpResponse:
    return _render_page(request)


@never_cache
@sensitive_post_parameters()
@instance_view(admin=True)
@require_POST
def turn_on(request: HttpRequest, kind: str) -> HttpResponse:
    if kind not in FORMS:
        raise Http404
    form = FORMS[kind](request.POST)
    if not form.is_valid():
        return _render_page(request, form)
    provider = form.turn_on()
    allowed = ",".join(provider.allowed)
    log_change(request, "A sign-in provider was turned on", issuer=provider.issuer, allowed=allowed)
    messages.success(request, f"Sign-in with {provider.name} is on. Try it in a private window.")
    return redirect("providers")


@instance_view(admin=True)
@require_POST
def turn_off(request: HttpRequest, kind: str) -> HttpResponse:
    if kind not in FORMS:
        raise Http404
    provider = providers.stored_or_new(kind)
    if signed_in_user(request).managed_by == kind:
        messages.error(request, providers.WOULD_LOCK_OUT)
    elif provider.is_on:
        provider.is_on = False
        providers.save(provider)
        log_change(request, "A sign-in provider was turned off", issuer=provider.issuer)
        messages.success(request, f"Sign-in with {provider.name} is off, and its members are signed out.")
    return redirect("providers")


def _render_page(request: HttpRequest, refused_form: ProviderForm | None = None) -> HttpResponse:
    context = {}
    for kind, form_class in FORMS.items():
        form = form_class()
        if refused_form and refused_form.kind == kind:
            form = refused_form
        context[str(kind)] = {"form": form, "callback_url": providers.callback_url(request, kind)}
    return render(request, "setup/providers.html", context)
