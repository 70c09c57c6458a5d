import django.db.models.deletion
import django.utils.timezone
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def part_from_the_revoked(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """What a revoked person had is not for the next person under that name, who may have been added already."""
    Actor, Credential, Event = (apps.get_model("store", name) for name in ("Actor", "Credential", "Event"))
    revocations = Event.objects.filter(kind="user_revoked").order_by("number").values_list("number", "facts")
    revoked_at = {facts["user"]: number for number, facts in revocations if list(facts) == ["user"]}
    for name, number in revoked_at.items():
        later = Event.objects.filter(number__gt=number).order_by("number")

        changes = later.filter(kind__in=("credential_added", "credential_updated")).values_list("kind", "facts")
        given_since = {
            facts["credential"] for kind, facts in changes if kind == "credential_added" or "secret" in facts["fields"]
        }
        for credential in Credential.objects.filter(person_id=name).exclude(sealed=""):
            if f"CRED-{credential.pk}" not in given_since:
                Credential.objects.filter(pk=credential.pk).update(sealed="")
                credential.allowed.clear()

        if added := later.filter(kind="user_added", facts__user=name).first():
            Actor.objects.filter(name=name).update(created_at=added.time)
        for agent in Actor.objects.filter(person_id=name):
            if added := later.filter(kind="agent_added", facts__agent=agent.name).first():
                Actor.objects.filter(pk=agent.pk).update(created_at=added.time)
            elif not agent.is_active:
                Actor.objects.filter(pk=agent.pk).update(left_behind=True)


def remember_apps(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """The ledger names the client of each consent, also where its token has been revoked since."""
    Actor, Event, KnownApp = (apps.get_model("store", name) for name in ("Actor", "Event", "KnownApp"))
    additions = Event.objects.filter(kind="agent_added").order_by("number")
    last_added = {
        facts["agent"]: (time, salted)
        for facts, time, salted in additions.values_list("facts", "time", "strings__salted")
    }
    for agent in Actor.objects.filter(name__in=last_added, left_behind=False):
        time, salted = last_added[agent.name]
        if "app" not in (salted or {}):
            continue
        client_id, token = salted["app"][1], agent.tokens.filter(purpose="app").first()
        name, redirect_uris, only_reads = as_registered(editor.connection, client_id, agent.pk)
        KnownApp.objects.create(
            agent=agent,
            client_id=client_id,
            name=token.client_name if token else name,
            redirect_uris=redirect_uris,
            only_reads=only_reads,
            connected_at=time,
        )


def as_registered(connection: BaseDatabaseWrapper, client_id: str, agent_id: int) -> tuple[str, str, bool]:
    """From the OAuth toolkit's tables, which exist only once a server has run, and whose models only a server loads."""
    if "oauth2_provider_refreshtoken" not in connection.introspection.table_names():
        return "", "", False
    with connection.cursor() as cursor:
        cursor.execute("SELECT name, redirect_uris FROM oauth2_provider_application WHERE client_id = %s", [client_id])
        name, redirect_uris = cursor.fetchone() or ("", "")
        cursor.execute(
            "SELECT resource FROM oauth2_provider_refreshtoken WHERE user_id = %s ORDER BY id DESC LIMIT 1", [agent_id]
        )
        (resource,) = cursor.fetchone() or ("",)
    return name, redirect_uris, "/mcp/research" in str(resource)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0009_looks_and_harness"),
    ]

    operations = [
        migrations.CreateModel(
            name="KnownApp",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="known_app",
                        serialize=False,
                        to="store.actor",
                    ),
                ),
                ("client_id", models.CharField(max_length=255)),
                ("name", models.CharField(max_length=255)),
                ("redirect_uris", models.TextField(help_text="As it registered them, with spaces between.")),
                ("only_reads", models.BooleanField(help_text="It asked for the research address.")),
                ("connected_at", models.DateTimeField()),
            ],
        ),
        migrations.AddField(
            model_name="actor",
            name="left_behind",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="An agent that was revoked with its person, and is not added again.",
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="awaits_owner",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Another person made it, and the owner has not accepted it."
            ),
        ),
        migrations.AlterField(
            model_name="event",
            name="kind",
            field=models.CharField(
                choices=[
                    ("project_created", "project_created"),
                    ("project_updated", "project_updated"),
                    ("project_bound", "project_bound"),
                    ("task_created", "task_created"),
                    ("task_updated", "task_updated"),
                    ("task_reordered", "task_reordered"),
                    ("note_created", "note_created"),
                    ("note_updated", "note_updated"),
                    ("file_created", "file_created"),
                    ("file_updated", "file_updated"),
                    ("commented", "commented"),
                    ("linked", "linked"),
                    ("unlinked", "unlinked"),
                    ("shelved", "shelved"),
                    ("paths_named", "paths_named"),
                    ("moved", "moved"),
                    ("deleted", "deleted"),
                    ("restored", "restored"),
                    ("purged", "purged"),
                    ("task_started", "task_started"),
                    ("checkpoint", "checkpoint"),
                    ("decision", "decision"),
                    ("question_opened", "question_opened"),
                    ("question_resolved", "question_resolved"),
                    ("handover", "handover"),
                    ("task_finished", "task_finished"),
                    ("finish_refused", "finish_refused"),
                    ("review", "review"),
                    ("instructions", "instructions"),
                    ("review_required", "review_required"),
                    ("check_overridden", "check_overridden"),
                    ("agent_added", "agent_added"),
                    ("agent_granted", "agent_granted"),
                    ("agent_revoked", "agent_revoked"),
                    ("user_added", "user_added"),
                    ("user_granted", "user_granted"),
                    ("user_revoked", "user_revoked"),
                    ("role_offered", "role_offered"),
                    ("role_accepted", "role_accepted"),
                    ("role_declined", "role_declined"),
                    ("role_withdrawn", "role_withdrawn"),
                    ("token_issued", "token_issued"),
                    ("token_revoked", "token_revoked"),
                    ("sign_in_link_issued", "sign_in_link_issued"),
                    ("password_set", "password_set"),
                    ("undone", "undone"),
                    ("workspace_created", "workspace_created"),
                    ("workspace_ended", "workspace_ended"),
                    ("workspaces_configured", "workspaces_configured"),
                    ("command_held", "command_held"),
                    ("command_refused", "command_refused"),
                    ("command_approved", "command_approved"),
                    ("credential_added", "credential_added"),
                    ("credential_updated", "credential_updated"),
                    ("credential_removed", "credential_removed"),
                    ("key_rotated", "key_rotated"),
                    ("harness_started", "harness_started"),
                    ("harness_step", "harness_step"),
                    ("harness_stopped", "harness_stopped"),
                    ("harness_taken", "harness_taken"),
                    ("verdict_overruled", "verdict_overruled"),
                    ("runner_invited", "runner_invited"),
                    ("runner_enrolled", "runner_enrolled"),
                    ("runner_renamed", "runner_renamed"),
                    ("runner_revoked", "runner_revoked"),
                ],
                max_length=32,
            ),
        ),
        migrations.CreateModel(
            name="Offer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.CharField(max_length=6)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "offered_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="offers_made", to="store.actor"
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="offers",
                        to="store.actor",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="store.project",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("person", "project"), name="one_offer_per_project")],
            },
        ),
        migrations.RunPython(part_from_the_revoked, migrations.RunPython.noop),
        migrations.RunPython(remember_apps, migrations.RunPython.noop),
    ]
