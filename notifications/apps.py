from django.apps import AppConfig

from verdicts.signals import news_recorded


class NotificationsConfig(AppConfig):
    name = "notifications"

    def ready(self) -> None:
        from notifications.queue import queue_announcement  # it needs the models, which are loaded only now

        news_recorded.connect(queue_announcement)
