from django.urls import include, path

from dashboard.pages import (
    clusters,
    issues,
    lookup,
    overview,
    owners,
    plotly_script,
    repositories,
    runs,
    tests,
    triage,
)

# Published comments link to some of these, so those never change: see `history.links`.
_repository_patterns = [
    path("tests", tests.test_list, name="tests"),
    path("tests.csv", tests.test_list_csv, name="tests-csv"),
    path("tests/<int:pk>", tests.test_detail, name="test"),
    path("tests/<int:pk>/insights", tests.test_insights, name="test-insights"),
    path("tests/<int:pk>/brief", tests.test_brief, name="test-brief"),
    path("tests/<int:pk>/triage/<slug:action>", triage.triage_test, name="triage-test"),
    path("clusters", clusters.cluster_list, name="clusters"),
    path("clusters/<int:pk>", clusters.cluster_detail, name="cluster"),
    path("clusters/<int:pk>/tests", clusters.cluster_tests, name="cluster-tests"),
    path("clusters/<int:pk>/insights", clusters.cluster_insights, name="cluster-insights"),
    path("clusters/<int:pk>/brief", clusters.cluster_brief, name="cluster-brief"),
    path("clusters/<int:pk>/triage/<slug:action>", triage.triage_cluster, name="triage-cluster"),
    path("clusters/<int:pk>/issue", issues.open_issue, name="open-issue"),
    path("triage/<int:pk>/undo", triage.undo, name="undo"),
    path("runs", runs.run_list, name="runs"),
    path("runs/<path:key>", runs.run_detail, name="run"),
    path("pulls/<int:number>", runs.pull_detail, name="pull"),
    path("failures/<int:pk>", runs.failure_detail, name="failure"),
    path("failures/<int:pk>/output", runs.failure_output, name="failure-output"),
    path("lookup", lookup.lookup, name="lookup"),
    path("quarantine", triage.quarantine_list, name="quarantine"),
]

urlpatterns = [
    path("", repositories.repository_list, name="repositories"),
    path("repositories.csv", repositories.repository_list_csv, name="repositories-csv"),
    path("owners.csv", owners.owner_table_csv, name="owners-csv"),
    path("owner-table", owners.owner_table, name="owner-table"),
    path("owners/<path:name>", owners.owner_page, name="owner"),
    path("owner-figures/<path:name>", owners.owner_figures, name="owner-figures"),
    path("assets/plotly-<version>.min.js", plotly_script.plotly_js, name="plotly"),
    path("r/<owner>/<name>", overview.repository_overview, name="overview"),
    path("r/<owner>/<name>/", include(_repository_patterns)),
]
