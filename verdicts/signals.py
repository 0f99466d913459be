"""How the packages above this one hear of news."""

from django.dispatch import Signal

# Sent inside the transaction that records them, with `repository` and the new `items`.
news_recorded = Signal()
