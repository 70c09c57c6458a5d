"""Adds a task's date, what a run knows of its process and worktree, and whether finished code is merged."""

from typing import Any

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_MOST_FILES = 200


def describe_earlier_finishes(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Keep the code of each finish that stands, for the next checkout to look for in the main branch."""
    Run, Delivery = (apps.get_model("store", name) for name in ("Run", "Delivery"))
    Run.objects.filter(ending="no_change").update(proof="no_change")
    finished = Run.objects.filter(is_last=True, ending="completed").exclude(base=None).select_related("task")
    for run in finished.iterator(100):
        finish = next(reversed(_finishes(apps, run.task)), None)
        if not (finish and finish.git and finish.git["head"] and run.base):
            continue
        if not (changed := run.base.get("changed")):
            continue
        strings = {name: value for name, (_, value) in finish.strings.salted.items()}
        files = {path: {"before": changed[path]} for path in sorted(changed)[:_MOST_FILES]}
        dirty = tuple(strings.get("changed", ()))
        is_committed = not (finish.facts.get("uncommitted") and any(path.startswith(dirty) for path in changed))
        work = {"head": finish.git["head"], "is_committed": is_committed, "files": files}
        Delivery.objects.create(
            task=run.task,
            project=finish.project,
            event=finish.number,
            state="unknown",
            is_backfilled=True,
            branch=strings.get("branch") or "",
            head=finish.git["head"],
            paths=list(files),
            work=work | {"fork": run.base.get("head"), "began": int(run.began_at.timestamp())},
        )
    if editor.connection.vendor == "postgresql":
        # Or it would refuse to add the new table's key, at the end, while checks of these rows are pending.
        editor.connection.check_constraints()


def restore_earlier_proofs(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Go back, as a purge does with the copy from before an upgrade, which the earlier version must still open."""
    for run in apps.get_model("store", "Run").objects.filter(ending="no_change").select_related("task"):
        proofs = (one.facts.get("proof") for one in _finishes(apps, run.task) if one.time >= run.began_at)
        run.proof = next(filter(None, proofs), "unverified")
        run.save(update_fields=["proof"])


def _finishes(apps: Apps, task: Any) -> list[Any]:
    refs = [task.ref, *task.former_refs.values_list("ref", flat=True)]
    events = apps.get_model("store", "Event").objects.filter(ref__in=refs)
    return sorted((one for one in events if one.kind == "task_finished"), key=lambda one: one.number)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0011_plain_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="project",
            name="looks",
            field=models.JSONField(
                help_text="The last few `domain.landing.Look`s, so that none is repeated.", null=True
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="main_branch",
            field=models.TextField(db_default="", default="", help_text="Empty where git is asked."),
        ),
        migrations.AddField(
            model_name="record",
            name="waits_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="branch",
            field=models.TextField(default="", help_text="Its worktree's, when that was last seen."),
        ),
        migrations.AddField(
            model_name="run",
            name="ended_by",
            field=models.CharField(default="", max_length=64),
        ),
        migrations.AddField(
            model_name="run",
            name="head",
            field=models.CharField(default="", max_length=64),
        ),
        migrations.AddField(
            model_name="run",
            name="process",
            field=models.CharField(default="", help_text="Its holder's, until that has ended.", max_length=200),
        ),
        migrations.AddField(
            model_name="run",
            name="repository",
            field=models.TextField(default="", help_text="The main worktree, if that is on the store's own machine."),
        ),
        migrations.AddField(
            model_name="run",
            name="worktree_id",
            field=models.CharField(default="", max_length=32),
        ),
        migrations.AlterField(
            model_name="run",
            name="proof",
            field=models.CharField(db_index=True, default="", max_length=20),
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "task",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="delivery",
                        serialize=False,
                        to="store.record",
                    ),
                ),
                (
                    "project",
                    models.CharField(help_text="Whose repository it is in, wherever the task moves.", max_length=10),
                ),
                ("event", models.PositiveBigIntegerField(help_text="The finish's.")),
                ("state", models.CharField(max_length=8)),
                (
                    "is_of_subtasks",
                    models.BooleanField(default=False, help_text="Then it has no work, and its state follows theirs."),
                ),
                (
                    "is_backfilled",
                    models.BooleanField(default=False, help_text="Made by a migration, and not looked at since."),
                ),
                ("main", models.TextField(default="")),
                (
                    "commit",
                    models.CharField(
                        default="", help_text="On the main branch: the landing, or the revert.", max_length=64
                    ),
                ),
                ("branch", models.TextField(default="")),
                ("head", models.CharField(default="", max_length=64)),
                ("paths", models.JSONField(default=list)),
                ("work", models.JSONField(help_text="A `domain.landing.Work`.", null=True)),
            ],
        ),
        migrations.AddIndex("delivery", models.Index(fields=["project", "event"], name="delivery_project")),
        migrations.RunPython(describe_earlier_finishes, restore_earlier_proofs),
    ]
