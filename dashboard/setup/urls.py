from django.contrib.auth.views import LogoutView
from django.urls import include, path

from dashboard import links
from dashboard.setup import (
    accounts,
    connect,
    deletion,
    notifications,
    own_tokens,
    people,
    provider_settings,
    repository,
    start,
    status,
)
from dashboard.sign_in import views as sign_in

repository_patterns = [
    path("status", status.page, name="status"),
    path("status/intake", status.intake, name="intake"),
    path("status/backtest", status.run_backtest, name="backtest"),
    path("status/retry", status.retry_parked, name="retry-parked"),
    path("status/files/<int:pk>/retry", status.retry_file, name="retry-file"),
    path("settings", repository.edit, name="settings"),
    path("settings/issues", repository.edit_issue_settings, name="issue-settings"),
    path("settings/tokens", repository.create_token, name="create-token"),
    path("settings/tokens/<int:pk>/revoke", repository.revoke_token, name="revoke-token"),
    path("settings/channels", notifications.add, name="add-channel"),
    path("settings/channels/<int:pk>", notifications.edit, name="channel"),
    path("settings/channels/<int:pk>/test", notifications.send_test, name="test-channel"),
    path("settings/channels/<int:pk>/remove", notifications.remove, name="remove-channel"),
    path("settings/deliveries/<int:pk>/again", notifications.send_again, name="send-again"),
    path("settings/delete", deletion.delete, name="delete-repository"),
]

urlpatterns = [
    path("sign-in", accounts.SignIn.as_view(), name="sign-in"),
    path(f"{links.PATH}<str:secret>", accounts.use_link, name="sign-in-link"),
    path("sign-in/with/<kind>", sign_in.begin, name="sign-in-with"),
    path("sign-in/with/<kind>/callback", sign_in.callback, name="sign-in-callback"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("account", accounts.account, name="account"),
    path("account/connect/<kind>", sign_in.connect, name="connect-account"),
    path("account/disconnect/<kind>", sign_in.disconnect, name="disconnect-account"),
    path("account/tokens", own_tokens.page, name="personal-tokens"),
    path("account/tokens/<int:pk>/revoke", own_tokens.revoke, name="revoke-personal-token"),
    path("people", people.people, name="people"),
    path("people/sign-in", provider_settings.page, name="providers"),
    path("people/sign-in/<kind>", provider_settings.turn_on, name="turn-on-provider"),
    path("people/sign-in/<kind>/off", provider_settings.turn_off, name="turn-off-provider"),
    path("people/<int:pk>/link", people.new_link, name="new-link"),
    path("people/<int:pk>/role", people.set_role, name="set-role"),
    path("people/<int:pk>/remove", people.remove, name="remove-person"),
    path("start", start.page, name="start"),
    path("start/progress", start.progress, name="start-progress"),
    path("start/files", start.add_files, name="add-files"),
    path("start/demo", start.load_demo, name="load-demo"),
    path("start/token", connect.save_token, name="save-token"),
    path("start/token/remove", connect.remove_token, name="remove-token"),
    path("start/app/remove", connect.remove_app, name="remove-app"),
    path("start/app", connect.create_app, name="create-app"),
    path("start/app/created", connect.app_created, name="app-created"),
    path("start/app/installed", connect.app_installed, name="app-installed"),
    path("start/repositories", connect.pick, name="pick"),
    path("start/repositories/choices", connect.choices, name="choices"),
    path("r/<owner>/<name>/", include(repository_patterns)),
]
