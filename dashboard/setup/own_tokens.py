"""The page on which people make and revoke their personal API tokens."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard import personal_tokens
from dashboard.access import instance_view, signed_in_user
from dashboard.audit import log_change
from dashboard.sign_in.providers import site_address
from dashboard.submissions import shown_once


class TokenForm(forms.Form):
    label = forms.CharField(
        label="What it is for",
        max_length=100,
        required=False,
        widget=forms.TextInput({"placeholder": "My laptop", "autocomplete": "off"}),
    )


@never_cache
@instance_view(writes=True)
def page(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    form = TokenForm(request.POST if request.method == "POST" else None)
    secret = ""
    if form.is_valid():
        # It can't redirect, since the secret isn't stored.
        secret = personal_tokens.create(user, form.cleaned_data["label"])
        log_change(request, "A personal token was made", ending=secret[-4:])
        form = TokenForm()
    context = {
        "form": form,
        "secret": secret,
        "site": site_address(request),
        "tokens": user.personal_tokens.order_by("-pk"),
    }
    response = render(request, "setup/own_tokens.html", context)
    if secret:
        return shown_once(response, request.path)
    return response


@instance_view(writes=True)
@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(signed_in_user(request).personal_tokens, pk=pk)
    token.delete()
    log_change(request, "A personal token was revoked", ending=token.ending)
    messages.success(request, f"The token that ends in {token.ending} is revoked.")
    return redirect("personal-tokens")
