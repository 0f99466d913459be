"""Keeps a form that was opened a while ago from overwriting what has been saved since."""

import hashlib
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS
from django.http import QueryDict
from django.utils.html import format_html
from django.utils.safestring import SafeString

VERSION_FIELD = "version"
STALE = (
    "Nothing was saved, because this has changed since you opened the page. "
    "What you entered is still here: check it, and send it again."
)


class StaleCheckMixin(forms.BaseForm):
    """For a form that edits stored values. Its template must show `form.version_input` and its errors.

    The page carries a hash of each value that was stored when it was made. If one has changed, the form is
    refused once. It comes back with what the user entered, and with the newer value wherever they had
    entered nothing.
    """

    def stored_values(self) -> dict[str, Any]:
        """Return what is stored now, by field. By default that is each field's initial value.

        A subclass may add something that has no field. Its value is then a sentence that tells the user
        how things stand, such as "It is turned off."
        """
        return {name: self[name].initial for name in self.fields}

    def version_input(self) -> SafeString:
        hashes = []
        for name, value in self.stored_values().items():
            hashes.append(f"{name}:{self._hash(name, value)}")
        return format_html('<input type="hidden" name="{}" value="{}">', VERSION_FIELD, " ".join(hashes))

    def is_stale(self) -> bool:
        return self.has_error(NON_FIELD_ERRORS, "stale")

    def full_clean(self) -> None:
        # A script sends no version, and neither does a page that was opened before an upgrade.
        if VERSION_FIELD not in self.data:
            super().full_clean()
            return
        conflicts = self._conflicts()
        for name, value in conflicts.items():
            if name in self.fields and self._hash(name, self[name].data) == self._hash_on_page(name):
                self._replace_entry(name, value)
        super().full_clean()
        if conflicts:
            self._refuse(conflicts)

    def _conflicts(self) -> dict[str, Any]:
        """Return the stored values that are newer than the page, and that saving would overwrite."""
        conflicts = {}
        for name, value in self.stored_values().items():
            stored_hash = self._hash(name, value)
            if stored_hash == self._hash_on_page(name):
                continue
            if name in self.fields and stored_hash == self._hash(name, self[name].data):
                continue
            conflicts[name] = value
        return conflicts

    def _refuse(self, conflicts: dict[str, Any]) -> None:
        self.add_error(None, forms.ValidationError(STALE, code="stale"))
        for name, value in conflicts.items():
            if name not in self.fields:
                self.add_error(None, value)
            elif self._hash(name, value) == self._hash(name, self[name].data):
                self.add_error(name, "This was changed meanwhile, and shows the newer value.")
            else:
                sentence = f"This was changed meanwhile to: {self._describe(name, value)}"
                self.add_error(name, format_html('<span class="note-text">{}</span>', sentence))
        for field in self.fields.values():
            if isinstance(field.widget, forms.PasswordInput):
                field.widget.render_value = True  # nothing is wrong with it, so don't make them find it again

    def _replace_entry(self, name: str, value: Any) -> None:
        assert isinstance(self.data, QueryDict)
        self.data = self.data.copy()
        self.data.setlist(self.add_prefix(name), self._as_sent(name, value))

    def _describe(self, name: str, value: Any) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        labels = {}
        for choice, label in getattr(self.fields[name], "choices", []):
            labels[str(choice)] = str(label)
        texts = [labels.get(text, text) for text in self._as_sent(name, value)]
        return ", ".join(texts) or "(empty)"

    def _hash_on_page(self, name: str) -> str:
        for entry in self.data[VERSION_FIELD].split():
            if entry.startswith(f"{name}:"):
                return str(entry.removeprefix(f"{name}:"))
        return ""

    def _hash(self, name: str, value: Any) -> str:
        return hashlib.sha256(repr(self._as_sent(name, value)).encode()).hexdigest()[:16]

    def _as_sent(self, name: str, value: Any) -> list[str]:
        """Return a value as a browser would send it, so that stored and entered ones can be compared."""
        if name in self.fields:
            value = self.fields[name].prepare_value(value)
        if isinstance(value, bool):
            return ["on"] if value else []
        if isinstance(value, list):
            return sorted(str(item) for item in value)
        if value is None or value == "":
            return []
        return [str(value).replace("\r\n", "\n").strip()]
