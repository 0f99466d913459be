from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone


class ProviderKind(models.TextChoices):
    GITHUB = "github", "GitHub"
    OIDC = "oidc", "OIDC"


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)


class User(AbstractBaseUser):
    """A member, or an admin, who also changes settings. `dashboard.access` says what each may see."""

    username = models.CharField(
        "name",
        max_length=150,
        unique=True,
        validators=[UnicodeUsernameValidator(message="Use letters, digits and @ . + - _ with no spaces.")],
        error_messages={"unique": "Someone here has this name already."},
    )
    is_admin = models.BooleanField(default=False)
    # The provider whose sign-in made this user, and on whose word they stay. Empty if an admin invited them.
    managed_by = models.CharField(max_length=10, choices=ProviderKind, default="", blank=True)
    added_at = models.DateTimeField(default=timezone.now)

    objects = UserManager()

    USERNAME_FIELD = "username"

    class Meta:
        constraints = [
            models.UniqueConstraint(
                Lower("username"),
                name="user_name",
                violation_error_message="Someone here has this name already.",
            )
        ]


class SignInLink(models.Model):
    """Signs one person in, once. Only the hash of its secret is kept."""

    digest = models.CharField(max_length=64, unique=True)
    # None for a link that makes the first admin.
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="links")
    # So that an admin who leaves keeps no way back in. None for the command line's.
    made_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="links_made")
    next_path = models.TextField(default="")
    expires_at = models.DateTimeField()


class SignInTry(models.Model):
    """A recent password that wasn't right. In the database, so that all web processes count together."""

    name = models.CharField(max_length=64)  # hashed: people type passwords into the wrong box
    address = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now, db_index=True)


class Provider(models.Model):
    """A service that people may sign in with. There is at most one of each kind."""

    kind = models.CharField(max_length=10, choices=ProviderKind, unique=True)
    is_on = models.BooleanField(default=False)
    name = models.CharField(max_length=40)
    # Its address. A person is known by this together with their id there, which never changes.
    issuer = models.CharField(max_length=200)
    client_id = models.CharField(max_length=191)
    sealed_client_secret = models.TextField()  # see `github_api.vault`
    # Who may sign in, in lower case: GitHub's organizations, or OIDC's email domains.
    allowed = models.JSONField(default=list)


class Admission(models.Model):
    """A provider's word that a user whom it manages may come in. Without one, they are signed out."""

    user = models.OneToOneField(User, models.CASCADE, related_name="admission")
    provider = models.ForeignKey(Provider, models.CASCADE, related_name="admissions")
    valid_until = models.DateTimeField()
    # The rest is only for GitHub, which we can ask again.
    next_check_at = models.DateTimeField(null=True)
    problem = models.TextField(default="")  # why the last check failed; empty while one is under way
    sealed_token = models.TextField(default="")
    sealed_refresh_token = models.TextField(default="")
    token_expires_at = models.DateTimeField(null=True)


class Grant(models.Model):
    """A repository that GitHub lets a user read. We may not have it yet, so this holds GitHub's id."""

    admission = models.ForeignKey(Admission, models.CASCADE, related_name="grants", db_index=False)
    github_id = models.BigIntegerField()
    may_write = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint("admission", "github_id", name="grant_of_repository")]


class PersonalToken(models.Model):
    """Reads the API as its user. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="personal_tokens")
    digest = models.CharField(max_length=64, unique=True)
    ending = models.CharField(max_length=4)  # so that people can tell which one they hold
    label = models.CharField(max_length=100, default="")
    created_at = models.DateTimeField(default=timezone.now)
    last_used_on = models.DateField(null=True)


class FormSubmission(models.Model):
    """A form that was sent lately, so that sending it again does nothing. See `dashboard.submissions`."""

    key = models.CharField(max_length=64, unique=True)  # a hash of the request
    finished_at = models.DateTimeField(null=True)  # None while its view runs
    sealed_response = models.TextField(default="")
    page_url = models.TextField(default="")  # where a repeat leads once the response is no longer kept
    expires_at = models.DateTimeField()
