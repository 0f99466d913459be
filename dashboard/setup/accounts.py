"""Signing in, and one's own name and password."""

from typing import Any

from django import forms
from django.contrib import auth, messages
from django.contrib.auth import password_validation
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_safe

from dashboard import links, throttle, unsent_forms
from dashboard.access import instance_view, signed_in_user
from dashboard.audit import log_change
from dashboard.models import User
from dashboard.sign_in import providers
from dashboard.stale_forms import StaleCheckMixin
from history.models import Repository

CAME_BY_LINK = "came_by_link"  # in the session: may choose a password without knowing the old one
THROTTLED = (
    f"Too many wrong passwords. Wait {throttle.WINDOW.seconds // 60} minutes, "
    "or ask an admin for a sign-in link."
)


class SignInForm(AuthenticationForm):
    error_messages = {**AuthenticationForm.error_messages, "invalid_login": "The name or password is wrong."}

    def clean(self) -> dict[str, Any]:
        assert self.request
        name = self.cleaned_data.get("username")
        if not name or not self.cleaned_data.get("password"):
            return self.cleaned_data
        if not throttle.allow_try(self.request, name):
            raise forms.ValidationError(THROTTLED, code="throttled")
        cleaned = super().clean()
        throttle.clear_tries(name)
        return cleaned


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "setup/sign_in.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(providers=providers.turned_on(), **context)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error("__all__", "throttled"):
            response.status_code = 429
        return response


class SignOut(LogoutView):
    def post(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponse:
        if (
            isinstance(request.user, User)
            and links.is_needed_by(request.user)
            and "anyway" not in request.POST
        ):
            return render(request, "setup/no_password.html")
        return super().post(request, *arguments, **options)


@never_cache
@instance_view(writes=True)
@require_safe
def unsent_form(request: HttpRequest) -> HttpResponse:
    """Offer to send again the form that led to signing in."""
    unsent = unsent_forms.kept(request)
    if unsent is None:
        return redirect("repositories")
    context = {"unsent": unsent, "cause": "You were signed out when you sent it."}
    return render(request, "setup/unsent_form.html", context)


@never_cache
def use_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Sign in by a one-time link. A GET only shows a button, because chat apps and scanners fetch links."""
    link = links.find_link(secret)
    if link is None:
        return render(request, "setup/link_gone.html", status=410)
    if request.method != "POST":
        return render(request, "setup/link.html", {"link": link})
    user = links.use_link(link)
    if user is None:
        return render(request, "setup/link_gone.html", status=410)
    next_path = link.next_path or "account"
    if not link.next_path and not request.user.is_authenticated and unsent_forms.kept(request):
        next_path = "unsent-form"
    auth.login(request, user)
    log_change(request, "A sign-in link was used", address=throttle.client_address(request))
    request.session[CAME_BY_LINK] = True
    throttle.clear_tries(user.username)
    return redirect(next_path)


class AccountForm(StaleCheckMixin, forms.ModelForm[User]):
    current_password = forms.CharField(
        strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )
    new_password = forms.CharField(
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="At least 10 characters.",
    )

    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": "You sign in with it, and it stands beside your triage."}

    def __init__(self, request: HttpRequest) -> None:
        # A copy, so that a refused name never shows as the visitor's own.
        user = User.objects.get(pk=signed_in_user(request).pk)
        super().__init__(request.POST or None, instance=user)
        self.request = request
        if request.session.get(CAME_BY_LINK) or not user.has_usable_password():
            del self.fields["current_password"]

    def clean_current_password(self) -> None:
        if not throttle.allow_try(self.request, self.instance.username):
            raise forms.ValidationError(THROTTLED)
        if not self.instance.check_password(self.cleaned_data["current_password"]):
            raise forms.ValidationError("This is not your current password.")
        throttle.clear_tries(self.instance.username)

    def clean_new_password(self) -> str:
        password: str = self.cleaned_data["new_password"]
        password_validation.validate_password(password, self.instance)
        return password

    def save(self, commit: bool = True) -> User:
        self.instance.set_password(self.cleaned_data["new_password"])
        self.instance.links.all().delete()
        return super().save(commit)


@never_cache
@sensitive_post_parameters()
@instance_view(writes=True)
def account(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    if user.managed_by:
        # With a password of their own, they could stay after their provider has let them go.
        return render(request, "setup/managed_account.html", {"provider": user.admission.provider})
    form = AccountForm(request)
    next_path = "/"
    if form.instance.is_admin and not Repository.objects.exists():
        next_path = "/start"
    if not form.is_valid():
        context = {"form": form, "next_path": next_path, "connections": providers.connections_of(user)}
        return render(request, "setup/account.html", context)
    auth.update_session_auth_hash(request, form.save())
    request.session.pop(CAME_BY_LINK, None)
    log_change(request, "A name and password were saved", new_name=form.instance.username)
    messages.success(request, "Your name and password are saved.")
    return redirect(next_path)
