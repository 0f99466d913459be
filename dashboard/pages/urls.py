from django.urls import include, path
from django.views.generic import TemplateView

_page = TemplateView.as_view(template_name="base.html")

_repository = [
    path("tests", _page, name="tests"),
    path("tests/<int:pk>", _page, name="test"),
    path("clusters", _page, name="clusters"),
    path("clusters/<int:pk>", _page, name="cluster"),
    path("runs", _page, name="runs"),
    path("runs/<path:key>", _page, name="run"),
    path("pulls/<int:number>", _page, name="pull"),
    path("lookup", _page, name="lookup"),
    path("quarantine", _page, name="quarantine"),
]

urlpatterns = [
    path("", _page, name="repositories"),
    path("r/<owner>/<name>", _page, name="overview"),
    path("r/<owner>/<name>/", include(_repository)),
]
