"""Admins invite and remove people. Nobody changes their own role, so one admin always remains."""

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.db.models import Max, Q
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard import links
from dashboard.access import instance_view, signed_in_user
from dashboard.audit import log_change
from dashboard.models import User
from dashboard.submissions import shown_once


class InvitationForm(forms.ModelForm[User]):
    class Meta:
        model = User
        fields = ["username", "is_admin"]
        labels = {"is_admin": "Make them an admin"}
        help_texts = {"username": "They can change it. Whoever you invite sees every repository."}
        widgets = {"username": forms.TextInput({"autocomplete": "off"})}

    def save(self, commit: bool = True) -> User:
        self.instance.set_unusable_password()
        return super().save(commit)


@never_cache
@instance_view(admin=True)
def people(request: HttpRequest) -> HttpResponse:
    form = InvitationForm(request.POST or None)
    if not form.is_valid():
        return _render_page(request, form)
    person = form.save()
    log_change(request, "A person was invited", person=person.username, is_admin=person.is_admin)
    return _render_with_new_link(request, person)


@instance_view(admin=True)
@require_POST
def new_link(request: HttpRequest, pk: int) -> HttpResponse:
    person = _get_other_user(request, pk)
    if person.managed_by:
        messages.error(request, f"{person} signs in only through a provider, so a link wouldn't help.")
        return redirect("people")
    person.links.all().delete()
    log_change(request, "A sign-in link was made", person=person.username)
    return _render_with_new_link(request, person)


@instance_view(admin=True)
@require_POST
def set_role(request: HttpRequest, pk: int) -> HttpResponse:
    person = _get_other_user(request, pk)
    # The button names the role and doesn't toggle it, so an old page can't undo a newer change.
    role = request.POST.get("role")
    if role not in ("admin", "member"):
        raise BadRequest("There is no such role.")
    person.is_admin = role == "admin"
    person.save(update_fields=["is_admin"])
    log_change(request, "A role was changed", person=person.username, is_admin=person.is_admin)
    if person.is_admin:
        messages.success(request, f"{person} is now an admin.")
    else:
        person.links_made.all().delete()
        messages.success(request, f"{person} is now a member.")
    return redirect("people")


@instance_view(admin=True)
@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    person = _get_other_user(request, pk)
    person.delete()
    log_change(request, "A person was removed", person=person.username)
    messages.success(request, f"{person} is removed and signed out. Their triage stays.")
    if person.managed_by:
        messages.warning(request, "They can sign in again, as a new member, while their provider lets them.")
    return redirect("people")


def _get_other_user(request: HttpRequest, pk: int) -> User:
    return get_object_or_404(User.objects.exclude(pk=signed_in_user(request).pk), pk=pk)


def _render_with_new_link(request: HttpRequest, person: User) -> HttpResponse:
    """Show the page with a new sign-in link. It can't redirect, since the link's secret isn't stored."""
    link = links.make_link(person, made_by=signed_in_user(request))
    days = links.INVITATION_LIFETIME.days
    response = _render_page(request, InvitationForm(), link=link, invited=person, days=days)
    return shown_once(response, reverse("people"))


def _render_page(request: HttpRequest, form: InvitationForm, **context: object) -> HttpResponse:
    link_until = Max("links__expires_at", filter=Q(links__expires_at__gt=timezone.now()))
    everyone = User.objects.annotate(link_until=link_until).order_by(Lower("username"))
    return render(request, "setup/people.html", {"people": everyone, "form": form, **context})
