from django.apps import AppConfig
from django.conf import settings

from flakeboard import wakeups
from work_queue.wakeups import work_added


class FlakeboardConfig(AppConfig):
    name = "flakeboard"

    def ready(self) -> None:
        # Without Redis, the broker exists only inside the worker that `serve` starts: see `embedded`.
        if settings.REDIS_URL:
            work_added.connect(wakeups.send_message)
