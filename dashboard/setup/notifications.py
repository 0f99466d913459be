"""A repository's notification channels. The Settings page lists them, and each has a page of its own."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard.access import repository_view
from dashboard.audit import log_change
from dashboard.stale_forms import StaleCheckMixin
from dashboard.submissions import shown_once
from history.models import Repository
from notifications import channels, deliveries, digests
from notifications.errors import ChannelError
from notifications.models import EVENT_TYPES, Channel, Delivery

DELIVERIES_SHOWN = 50


class FiltersForm(forms.Form):
    label = forms.CharField(
        max_length=channels.LONGEST_LABEL,
        required=False,
        label="Name",
        widget=forms.TextInput({"placeholder": "#payments-ci", "autocomplete": "off"}),
    )
    owners = forms.CharField(
        max_length=1000,
        required=False,
        label="Only these owners' tests",
        help_text="As in CODEOWNERS, with spaces between them. Leave it empty for every test, and to hear "
        "of a job that breaks with no test to blame.",
        widget=forms.TextInput({"placeholder": "@acme/payments", "autocomplete": "off"}),
    )
    event_types = forms.MultipleChoiceField(
        choices=list(EVENT_TYPES.items()),
        initial=list(EVENT_TYPES),
        label="Events",
        help_text=f"The digest is sent on Mondays at {digests.SENT_AT:%H:%M} UTC.",
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose at least one event."},
    )

    def clean_owners(self) -> list[str]:
        try:
            return channels.check_owners(self.cleaned_data["owners"].replace(",", " ").split())
        except ChannelError as error:
            raise forms.ValidationError(str(error)) from None


class EditChannelForm(StaleCheckMixin, FiltersForm):
    def __init__(self, channel: Channel, data: QueryDict | None = None) -> None:
        initial = {
            "label": channel.label,
            "owners": " ".join(channel.owners),
            "event_types": channel.event_types or list(EVENT_TYPES),
        }
        super().__init__(data, initial=initial)


class NewChannelForm(FiltersForm):
    # As a password, it isn't written back into the page when the form has an error.
    address = forms.CharField(
        help_text="It is stored encrypted, and never shown again.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    def clean_address(self) -> str:
        address: str = self.cleaned_data["address"]
        try:
            channels.check_address(address)
        except ChannelError as error:
            raise forms.ValidationError(str(error)) from None
        return address


def channels_with_last_delivery(repository: Repository) -> list[tuple[Channel, Delivery | None]]:
    """For the Settings page."""
    rows = []
    for channel in repository.channels.order_by("pk"):
        rows.append((channel, channel.deliveries.defer("message").order_by("-pk").first()))
    return rows


@never_cache
@repository_view(admin=True)
def add(request: HttpRequest, repository: Repository) -> HttpResponse:
    form = NewChannelForm(request.POST or None)
    if not form.is_valid():
        return render(request, "setup/new_channel.html", {"repository": repository, "form": form})
    saved = channels.save_channel(repository, **form.cleaned_data)
    log_change(request, "A channel was saved", repository=repository.full_name, channel=saved.channel.name)
    if saved.secret:
        response = _render_channel(request, saved.channel, secret=saved.secret)  # a redirect couldn't show it
        return shown_once(response, _channel_url(saved.channel))
    if saved.is_new:
        messages.success(request, "The channel is added. Send a test to try it.")
    else:
        messages.success(request, "This channel had that address already, so it got the new filters.")
    return _redirect_to_channel(saved.channel)


@never_cache
@repository_view(admin=True)
def edit(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    channel = get_object_or_404(repository.channels, pk=pk)
    if request.method != "POST":
        return _render_channel(request, channel)
    form = EditChannelForm(channel, request.POST)
    if not form.is_valid():
        return _render_channel(request, channel, form=form)
    channels.update_channel(channel, **form.cleaned_data)
    log_change(request, "A channel was saved", repository=repository.full_name, channel=channel.name)
    messages.success(request, "The channel is saved.")
    return _redirect_to_channel(channel)


@repository_view(admin=True)
@require_POST
def send_test(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    channel = get_object_or_404(repository.channels, pk=pk)
    error = deliveries.send_test(channel)
    if error:
        messages.error(request, f"The test message was not sent. {error}")
    else:
        messages.success(request, "The test message was sent.")
    return _redirect_to_channel(channel)


@repository_view(admin=True)
@require_POST
def send_digest(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    channel = get_object_or_404(repository.channels, pk=pk)
    error = digests.send_digest_now(channel)
    if error:
        messages.error(request, f"The digest was not sent. {error}")
    else:
        messages.success(request, "The digest of the last seven days was sent.")
    return _redirect_to_channel(channel)


@repository_view(admin=True)
@require_POST
def send_again(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    failed = Delivery.objects.filter(channel__repository=repository, status=Delivery.Status.FAILED)
    delivery = get_object_or_404(failed, pk=pk)
    deliveries.send_again(delivery)
    messages.success(request, "The message will be sent again.")
    return _redirect_to_channel(delivery.channel)


@repository_view(admin=True)
@require_POST
def remove(request: HttpRequest, repository: Repository, pk: int) -> HttpResponse:
    channel = get_object_or_404(repository.channels, pk=pk)
    name = channel.name
    channel.delete()
    log_change(request, "A channel was removed", repository=repository.full_name, channel=name)
    messages.success(request, f"{name} is removed.")
    return redirect(reverse("settings", args=[repository.owner, repository.name]) + "#notifications")


def _redirect_to_channel(channel: Channel) -> HttpResponse:
    return redirect(_channel_url(channel))


def _channel_url(channel: Channel) -> str:
    return reverse("channel", args=[channel.repository.owner, channel.repository.name, channel.pk])


def _render_channel(request: HttpRequest, channel: Channel, **extra_context: Any) -> HttpResponse:
    context = {
        "repository": channel.repository,
        "channel": channel,
        "form": EditChannelForm(channel),
        "owner_warning": channels.warn_of_unknown_owners(channel),
        "site_url": settings.SITE_URL,
        "is_site_url_set": bool(settings.CONFIGURED_URL),
        "deliveries": channel.deliveries.order_by("-pk")[:DELIVERIES_SHOWN],
    }
    return render(request, "setup/channel.html", context | extra_context)
