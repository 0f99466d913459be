"""The API. `flakeboard.urls` adds the routes of the client's commands, and mounts it."""

from dashboard.api import briefs, clusters, gate, lookup, repeats, repositories, runs, status, tests, uploads
from dashboard.api.auth import may_read
from dashboard.api.docs import DESCRIPTION, Api, LocalSwagger
from dashboard.api.errors import handle_errors

REPOSITORY = "/repos/{owner}/{name}"

api = Api(
    title="Flakeboard",
    version="1",
    description=DESCRIPTION,
    docs=LocalSwagger(),
    urls_namespace="api",
    auth=may_read,
)
handle_errors(api)
api.add_router("", repositories.router)
api.add_router(REPOSITORY, tests.router)
api.add_router(REPOSITORY, clusters.router)
api.add_router(REPOSITORY, briefs.router)
api.add_router(REPOSITORY, lookup.router)
api.add_router(REPOSITORY, repeats.router)
api.add_router(REPOSITORY, runs.router)
api.add_router(REPOSITORY, status.router)
api.add_router(REPOSITORY, uploads.router)
api.add_router(REPOSITORY, gate.router)
