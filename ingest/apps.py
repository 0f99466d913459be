from django.apps import AppConfig


class IngestConfig(AppConfig):
    name = "ingest"

    def ready(self) -> None:
        # These modules use models, which can't be imported before the apps are loaded.
        from github_api.credentials import credential_saved
        from ingest.github import work

        credential_saved.connect(work.try_new_credential)
