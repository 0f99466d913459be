from django.contrib.auth.views import LogoutView
from django.urls import path

from dashboard import links
from dashboard.setup import accounts

urlpatterns = [
    path("sign-in", accounts.SignIn.as_view(), name="sign-in"),
    path(f"{links.PATH}<str:secret>", accounts.link, name="sign-in-link"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("account", accounts.account, name="account"),
]
