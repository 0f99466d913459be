"""Whether a user whom a provider manages may still come in, and to which repositories.

GitHub is asked again during a request of the user's, so no stopped worker can leave an old answer in force.
"""

import logging
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from allauth.socialaccount.models import SocialAccount
from django.db import transaction
from django.utils import timezone

from dashboard.models import Admission, Grant, Provider, User
from dashboard.sign_in import users
from github_api import users as github_users
from github_api import vault
from github_api.errors import BadCredential, GitHubError
from github_api.users import UserClient, UserToken

GITHUB_VALID_FOR = timedelta(hours=1)
GITHUB_CHECK_EVERY = timedelta(minutes=30)  # half of that, so that a short outage shuts nobody out
RETRY_AFTER = timedelta(minutes=1)  # a check that failed, or whose process died
REFRESH_WITHIN = timedelta(minutes=5)  # of a token's expiry, so that it lasts through the check
# We can't ask an OIDC provider without the browser. This is how long personal tokens outlast a sign-in.
OIDC_VALID_FOR = timedelta(days=30)
WAIT_SECONDS = 15  # for another request's check; GitHub takes a second for each hundred repositories
POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)


class NotAdmitted(Exception):
    """The provider doesn't let this person in, or no longer. The message is for them."""


class Unconfirmed(Exception):
    """GitHub's last answer is too old, and we can't get a new one just now. The message is for the user."""


@dataclass(frozen=True)
class GitHubAnswer:
    asked_at: datetime
    login: str
    may_write: dict[int, bool]  # by the id of each repository that they may read


def ask_github(provider: Provider, token: UserToken, github_id: str) -> GitHubAnswer:
    """Ask GitHub what a person may do. Raises `NotAdmitted` unless they are in an allowed organization."""
    asked_at = timezone.now()
    client = UserClient(token, github_id)
    login = client.login()
    if not any(client.is_member(organization) for organization in provider.allowed):
        raise NotAdmitted(
            f"GitHub doesn't show {login} as a member of an organization that may sign in here. If you are "
            "one, ask an admin to check that the App is installed there and may read its members."
        )
    return GitHubAnswer(asked_at, login, client.repositories())


def admit_from_github(user: User, provider: Provider, token: UserToken, answer: GitHubAnswer) -> None:
    fields = {"provider": provider, "valid_until": answer.asked_at, **_token_fields(token)}
    with transaction.atomic():
        admission, _ = Admission.objects.update_or_create(user=user, defaults=fields)
        _store_answer(admission, user, answer)


def admit_from_oidc(user: User, provider: Provider) -> None:
    fields = {"provider": provider, "valid_until": timezone.now() + OIDC_VALID_FOR}
    Admission.objects.update_or_create(user=user, defaults=fields)


def check(user: User) -> None:
    """Raise `NotAdmitted` or `Unconfirmed` unless the user may come in now. Call it outside a transaction."""
    if not user.managed_by:
        return
    admission = _load(user)
    if admission.next_check_at is None:
        if admission.valid_until <= timezone.now():
            raise NotAdmitted("Your sign-in has expired: sign in again.")
        return

    if admission.next_check_at <= timezone.now() and _claim_check(admission):
        _check_with_github(admission, user)
        admission = _load(user)
    # Several tabs may open at once in the morning. One asks GitHub, and the others wait for its answer.
    deadline = time.monotonic() + WAIT_SECONDS
    while admission.valid_until <= timezone.now():
        if admission.problem or time.monotonic() > deadline:
            raise Unconfirmed(
                "GitHub can't confirm your access just now, so it is paused. We ask again each minute. "
                f"{admission.problem}".strip()
            )
        time.sleep(POLL_SECONDS)
        admission = _load(user)


def _load(user: User) -> Admission:
    admission = Admission.objects.filter(user=user, provider__is_on=True).first()
    if admission is None:
        raise NotAdmitted("Your sign-in has ended: sign in again.")
    return admission


def _claim_check(admission: Admission) -> bool:
    """Return True for only one of several requests, since a refresh token works only once."""
    unclaimed = Admission.objects.filter(pk=admission.pk, next_check_at=admission.next_check_at)
    return bool(unclaimed.update(next_check_at=timezone.now() + RETRY_AFTER, problem=""))


def _check_with_github(admission: Admission, user: User) -> None:
    """Store GitHub's new answer, or why there is none. If it says no, end the admission and raise."""
    provider = admission.provider
    account = SocialAccount.objects.get(user=user, provider=provider.issuer)
    try:
        answer = ask_github(provider, _fresh_token(admission), account.uid)
    except NotAdmitted:
        _end(admission, user, "They are in no allowed organization.")
        raise
    except BadCredential:
        _end(admission, user, "Their token has expired or was revoked.")
        raise NotAdmitted("GitHub no longer accepts your sign-in: sign in again.") from None
    except GitHubError as error:
        logger.warning("A user's access couldn't be checked", extra={"person": user.username, "cause": error})
        Admission.objects.filter(pk=admission.pk).update(problem=str(error))
    else:
        _store_answer(admission, user, answer)


def _fresh_token(admission: Admission) -> UserToken:
    """Return the user's token. If it is about to expire, trade it for a new one and store that."""
    token = UserToken(
        secret=vault.unseal(admission.sealed_token),
        refresh_secret=vault.unseal(admission.sealed_refresh_token),
        expires_at=admission.token_expires_at,
    )
    if token.expires_at is None or token.expires_at > timezone.now() + REFRESH_WITHIN:
        return token
    provider = admission.provider
    token = github_users.refresh(token, provider.client_id, vault.unseal(provider.sealed_client_secret))
    Admission.objects.filter(pk=admission.pk).update(**_token_fields(token))
    return token


def _token_fields(token: UserToken) -> dict[str, object]:
    return {
        "sealed_token": vault.seal(token.secret),
        "sealed_refresh_token": vault.seal(token.refresh_secret),
        "token_expires_at": token.expires_at,
    }


def _store_answer(admission: Admission, user: User, answer: GitHubAnswer) -> None:
    grants = []
    for github_id, may_write in answer.may_write.items():
        grants.append(Grant(admission=admission, github_id=github_id, may_write=may_write))
    with transaction.atomic():
        still_exists = Admission.objects.filter(pk=admission.pk).update(
            valid_until=answer.asked_at + GITHUB_VALID_FOR,
            next_check_at=answer.asked_at + GITHUB_CHECK_EVERY,
            problem="",
        )
        if still_exists:  # an admin may have ended it while we asked
            admission.grants.all().delete()
            Grant.objects.bulk_create(grants)
            users.rename(user, answer.login)


def _end(admission: Admission, user: User, reason: str) -> None:
    admission.delete()
    logger.info("A user's access has ended", extra={"person": user.username, "reason": reason})
