from django.urls import include, path

handler400 = "dashboard.errors.bad_request"
handler404 = "dashboard.errors.not_found"
handler500 = "dashboard.errors.server_error"
handler403 = "dashboard.errors.forbidden"

urlpatterns = [path("", include("ingest.urls")), path("", include("dashboard.urls"))]
