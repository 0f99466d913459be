from django.contrib.auth.views import LogoutView
from django.urls import include, path

from dashboard import links
from dashboard.setup import accounts, people, repository

_repository = [
    path("settings", repository.edit, name="settings"),
    path("settings/tokens", repository.create_token, name="create-token"),
    path("settings/tokens/<int:pk>/revoke", repository.revoke_token, name="revoke-token"),
    path("settings/delete", repository.delete, name="delete-repository"),
]

urlpatterns = [
    path("sign-in", accounts.SignIn.as_view(), name="sign-in"),
    path(f"{links.PATH}<str:secret>", accounts.link, name="sign-in-link"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("account", accounts.account, name="account"),
    path("people", people.people, name="people"),
    path("people/<int:pk>/link", people.new_link, name="new-link"),
    path("people/<int:pk>/role", people.set_role, name="set-role"),
    path("people/<int:pk>/remove", people.remove, name="remove-person"),
    path("r/<owner>/<name>/", include(_repository)),
]
