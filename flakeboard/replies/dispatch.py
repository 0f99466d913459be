from django.db.models import QuerySet

from flakeboard.client.questions import (
    BriefQuestion,
    FlakyQuestion,
    LookupQuestion,
    Question,
    Reply,
    WhyQuestion,
)
from flakeboard.replies import brief, flaky, lookup, why
from history.models import Repository


def reply_to(question: Question, readable: QuerySet[Repository]) -> Reply:
    """Answer from the repositories that the asker may read. Raises CommandError, which names the cure."""
    match question:
        case WhyQuestion():
            return why.reply(question, readable)
        case FlakyQuestion():
            return flaky.reply(question, readable)
        case BriefQuestion():
            return brief.reply(question, readable)
        case LookupQuestion():
            return lookup.reply(question, readable)
    raise TypeError(f"Nothing answers {question!r}")
