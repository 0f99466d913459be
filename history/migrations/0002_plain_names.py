"""Renames models and fields in Python only: their tables and columns keep their names."""

from django.db import migrations, models


def _rename_model(old_name, new_name):
    return [
        migrations.RenameModel(old_name, new_name),
        migrations.AlterModelTable(new_name, f"history_{old_name.lower()}"),
    ]


def _rename_field(model_name, old_name, new_name, field):
    return [
        migrations.RenameField(model_name, old_name, new_name),
        migrations.AlterField(model_name, new_name, field),
    ]


def _rename_relation(model_name, field_name, target, related_name, on_delete=models.CASCADE, **options):
    field = models.ForeignKey(f"history.{target}", on_delete, related_name=related_name, **options)
    return migrations.AlterField(model_name, field_name, field)


class Migration(migrations.Migration):
    dependencies = [("history", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                *_rename_model("Intervention", "AutomationEvent"),
                *_rename_model("Roster", "TestSet"),
                *_rename_model("StaleMark", "PendingUpdate"),
                *_rename_model("Tally", "DailyRollup"),
                *_rename_model("Way", "FailureMode"),
                *_rename_field(
                    "failure", "grounds", "explanation", models.JSONField(default=dict, db_column="grounds")
                ),
                *_rename_field(
                    "job",
                    "roster",
                    "test_set",
                    models.ForeignKey(
                        "history.testset", models.RESTRICT, null=True, related_name="jobs", db_column="roster_id"
                    ),
                ),
                *_rename_field(
                    "job",
                    "coverage",
                    "implied_passes",
                    models.SmallIntegerField(
                        choices=[(0, "Named Only"), (1, "Others Passed"), (2, "Others Assumed")],
                        default=0,
                        db_column="coverage",
                    ),
                ),
                *_rename_field("outboxitem", "puts", "version", models.IntegerField(default=1, db_column="puts")),
                _rename_relation("automationevent", "repository", "repository", "automation_events", db_index=False),
                _rename_relation("automationevent", "run", "run", "automation_events", models.SET_NULL, null=True),
                _rename_relation("dailyrollup", "repository", "repository", "rollups", db_index=False),
                _rename_relation("failuremode", "fingerprint", "fingerprint", "failure_modes"),
                _rename_relation("failuremode", "test", "test", "failure_modes", db_index=False),
                _rename_relation("pendingupdate", "repository", "repository", "pending_updates"),
                _rename_relation("testset", "repository", "repository", "test_sets", db_index=False),
            ]
        )
    ]
