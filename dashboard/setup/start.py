"""The start page: connect GitHub, drop files or load the demo, and follow the progress."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from analysis.limits import UPLOAD_BYTES
from analysis.wording import count
from dashboard.access import instance_view
from dashboard.status import status_of
from github_api import credentials
from history import store
from history.commands import full_name_in
from history.models import Repository
from ingest import demo, uploads
from ingest.files import submit
from ingest.upload_metadata import UploadMetadata

REPOSITORIES_SHOWN = 8  # the ones added last


class RepositoryField(forms.CharField):
    """OWNER/NAME, or any URL of the repository."""

    def clean(self, value: Any) -> str:
        text = super().clean(value)
        if not text:
            return ""
        name = full_name_in(text)
        if name is None:
            raise forms.ValidationError("Write it as OWNER/NAME, such as pallets/flask.")
        return name


class ManyFilesInput(forms.FileInput):
    allow_multiple_selected = True


class ManyFilesField(forms.Field):
    widget = ManyFilesInput
    default_error_messages = {"required": "Choose a file, or drop one here."}

    def validate(self, value: list[UploadedFile]) -> None:
        super().validate(value)
        if sum(file.size or 0 for file in value) > UPLOAD_BYTES:
            raise forms.ValidationError(uploads.TOO_LARGE)


class FilesForm(forms.Form):
    reports = ManyFilesField()
    repository = RepositoryField(widget=forms.TextInput({"placeholder": "OWNER/NAME"}))

    def clean_repository(self) -> str:
        name: str = self.cleaned_data["repository"]
        if Repository.objects.named(name).filter(is_simulated=True).exists():
            raise forms.ValidationError("This is the simulated repository: choose another name.")
        return name


@instance_view(admin=True)
@require_safe
def page(request: HttpRequest) -> HttpResponse:
    return _render_page(request, FilesForm())


@instance_view(admin=True)
@require_safe
def progress(request: HttpRequest) -> HttpResponse:
    return render(request, "setup/added.html", _progress_context())


@instance_view(admin=True)
@require_POST
def add_files(request: HttpRequest) -> HttpResponse:
    form = FilesForm(request.POST, request.FILES)
    if not form.is_valid():
        return _render_page(request, form)
    files = uploads.with_names(form.cleaned_data["reports"])
    repository = store.add_repository(form.cleaned_data["repository"])
    submit(repository, UploadMetadata(), files)
    messages.success(request, f"Received {count(len(files), 'file')}.")
    return redirect("start")


@instance_view(admin=True)
@require_POST
def load_demo(request: HttpRequest) -> HttpResponse:
    demo.start()
    return redirect("start")


def _render_page(request: HttpRequest, form: FilesForm) -> HttpResponse:
    context = {
        "form": form,
        "credentials": credentials.describe(),
        "token_url": credentials.new_token_url(),
        "demo": demo.find(),
    }
    return render(request, "setup/start.html", context | _progress_context())


def _progress_context() -> dict[str, Any]:
    """Return the template context that lists the newest repositories, each with its status."""
    added = []
    for repository in Repository.objects.order_by("-added_at")[:REPOSITORIES_SHOWN]:
        added.append((repository, status_of(repository)))
    return {
        "added": added,
        "is_busy": any(status.is_busy for _, status in added),
        "older": Repository.objects.count() - len(added),
    }
