from django.urls import include, path

from dashboard.api.routes import api
from flakeboard.replies.api import router as commands_router

api.add_router("/commands", commands_router)

handler400 = "dashboard.errors.bad_request"
handler404 = "dashboard.errors.not_found"
handler500 = "dashboard.errors.server_error"
handler403 = "dashboard.errors.forbidden"

urlpatterns = [
    path("api/v1/", api.urls),
    path("", include("ingest.urls")),
    path("", include("dashboard.urls")),
]
