from datetime import UTC, datetime

import pytest
from django.db import connection
from django.db.models.functions import Collate
from hypothesis import example, given
from hypothesis import strategies as st

from history.expressions import Among, Seconds, has_word
from history.models import Attempt, Run

C_LOCALES = {"sqlite": "BINARY", "postgresql": "C"}


@given(at=st.floats(0, 4e9).map(lambda seconds: datetime.fromtimestamp(seconds, UTC)))
@example(at=datetime(2026, 3, 1, tzinfo=UTC))
@example(at=datetime(2026, 3, 1, 23, 59, 59, 999_999, UTC))
def test_the_database_gives_the_very_seconds_that_python_does(history, at):
    Run.objects.update(created_at=at)
    assert set(Run.objects.values_list(Seconds("created_at"), flat=True)) == {at.timestamp()}


def test_no_time_has_no_seconds(history):
    Attempt.objects.update(finished_at=None)
    assert set(Attempt.objects.values_list(Seconds("finished_at"), flat=True)) == {None}


@pytest.mark.parametrize("strangers", [0, 300_000])
def test_rows_are_found_among_any_number_of_ids(history, strangers):
    first, second = Run.objects.order_by("pk")
    ids = range(2**40, 2**40 + strangers)
    assert not Run.objects.filter(Among("pk", ids))
    assert Run.objects.get(Among("pk", [*ids, second.pk])) == second
    assert Attempt.objects.get(Among("run", [first.pk, *ids])).run == first


@pytest.mark.parametrize(
    ("word", "is_found"), [("CART", True), ("t_c", True), ("Café", True), ("t_a", False), ("%", False)]
)
def test_a_word_is_found_in_any_case_and_is_no_pattern(history, word, is_found):
    Run.objects.update(title="test_cart[café]")
    assert Run.objects.filter(has_word("title", word)).exists() == is_found


@pytest.mark.parametrize(
    ("word", "is_found"),
    [
        ("ärger", True),
        ("ÄRGER[GRÖẞE]", True),
        ("ошибка", True),
        ("ΟΔΌΣ", True),
        ("e] 支払い", True),
        ("arger", False),
        ("ä*r", False),
        ("ä?ger", False),
        ("ä.ger", False),
        ("[äx]rger", False),
        ("ä(\\", False),
    ],
)
def test_case_is_ignored_in_every_alphabet_whatever_the_locale(history, word, is_found):
    Run.objects.update(title="Ärger[Größe] 支払い ОШИБКА οδός")
    runs = Run.objects.annotate(in_c_locale=Collate("title", C_LOCALES[connection.vendor]))
    assert runs.filter(has_word("title", word)).exists() == is_found
    assert runs.filter(has_word("in_c_locale", word)).exists() == is_found
