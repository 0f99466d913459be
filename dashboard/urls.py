from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("dashboard.api.urls")),
    path("", include("dashboard.setup.urls")),
    path("", include("dashboard.pages.urls")),
]
