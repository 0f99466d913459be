from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)


class User(AbstractBaseUser):
    """Everyone who signs in may read and triage every repository. Admins also change settings."""

    username = models.CharField(
        "name",
        max_length=150,
        unique=True,
        validators=[UnicodeUsernameValidator(message="Use letters, digits and @ . + - _ with no spaces.")],
        error_messages={"unique": "Someone here has this name already."},
    )
    is_admin = models.BooleanField(default=False)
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
