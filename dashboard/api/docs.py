from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase
from ninja.operation import Operation

DESCRIPTION = """What the pages show, as JSON. Fields and routes may be added; none is removed or renamed.

Send `Authorization: Bearer TOKEN`, with a token from the repository's Settings page or from
`flakeboard token OWNER/NAME`. To read, a signed-in browser needs none, nor does a public repository.

An error is `{"detail": "why"}`."""


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Use the view's name without its module. Generated clients name their methods after this id."""
        return operation.view_func.__name__


class LocalSwagger(DocsBase):
    """Swagger UI from our own static files, without its badge from an online validator."""

    def render_page(self, request: HttpRequest, api: NinjaAPI, **arguments: Any) -> HttpResponse:
        swagger = {
            "url": self.get_openapi_url(api, arguments),
            "deepLinking": True,
            "defaultModelsExpandDepth": -1,
            "validatorUrl": None,
        }
        return render(request, "setup/api_docs.html", {"swagger": swagger})
