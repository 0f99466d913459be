from django.urls import include, path

from dashboard.metrics import metrics

urlpatterns = [
    path("metrics", metrics, name="metrics"),
    path("api/v1/", include("dashboard.api.urls")),
    path("", include("dashboard.setup.urls")),
    path("", include("dashboard.pages.urls")),
]
