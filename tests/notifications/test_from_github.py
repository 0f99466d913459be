from history.models import NewsItem
from notifications import channels
from tests.bot.helpers import real_job
from tests.fake_github.fixtures import deliver, github, install_app, sync
from verdicts.summarising import summarise

__all__ = ["github"]


def test_a_sync_sends_nothing_and_a_run_that_github_announces_does(github, db, receiver, work):
    shop = github.add_repository("acme/shop", days_ago=0.1)
    install_app(github, shop)
    shop.push(real_job())
    repository = sync(shop)
    channels.save_channel(repository, receiver.url)

    for _ in range(3):
        shop.push(real_job("bug"))
    sync(shop)
    assert repository.tests.filter(state="broken").exists()
    assert not NewsItem.objects.exists()

    deliver(github, shop.push(real_job()))
    summarise(repository)
    work()
    assert [request.json["type"] for request in receiver.requests] == ["branch.mended"]
