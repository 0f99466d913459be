from django.urls import include, path

from dashboard.pages import clusters, library, overview, runs, tests, triage

# Published comments link to some of these, so those never change: see `history.links`.
_repository = [
    path("tests", tests.tests, name="tests"),
    path("tests.csv", tests.tests_csv, name="tests-csv"),
    path("tests/<int:pk>", tests.test, name="test"),
    path("tests/<int:pk>/insights", tests.test_insights, name="test-insights"),
    path("tests/<int:pk>/triage/<slug:action>", triage.of_test, name="triage-test"),
    path("clusters", clusters.clusters, name="clusters"),
    path("clusters/<int:pk>", clusters.cluster, name="cluster"),
    path("clusters/<int:pk>/insights", clusters.cluster_insights, name="cluster-insights"),
    path("clusters/<int:pk>/triage/<slug:action>", triage.of_cluster, name="triage-cluster"),
    path("triage/<int:pk>/undo", triage.undo, name="undo"),
    path("runs", runs.runs, name="runs"),
    path("runs/<path:key>", runs.run, name="run"),
    path("pulls/<int:number>", runs.pull, name="pull"),
    path("failures/<int:pk>", runs.failure, name="failure"),
    path("failures/<int:pk>/output", runs.failure_output, name="failure-output"),
    path("lookup", clusters.lookup, name="lookup"),
    path("quarantine", triage.quarantine, name="quarantine"),
]

urlpatterns = [
    path("", overview.repositories, name="repositories"),
    path("assets/plotly-<version>.min.js", library.plotly_js, name="plotly"),
    path("r/<owner>/<name>", overview.overview, name="overview"),
    path("r/<owner>/<name>/", include(_repository)),
]
