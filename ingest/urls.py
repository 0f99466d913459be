from django.urls import path

from ingest.github import webhook

urlpatterns = [path("webhooks/github", webhook.receive, name="github-webhook")]
