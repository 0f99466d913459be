from django.urls import include, path

from dashboard.metrics import metrics

urlpatterns = [
    path("metrics", metrics, name="metrics"),
    path("", include("dashboard.setup.urls")),
    path("", include("dashboard.pages.urls")),
]
