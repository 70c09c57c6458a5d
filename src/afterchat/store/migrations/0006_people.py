from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0005_work"),
    ]

    operations = [
        migrations.AddField(
            model_name="actor",
            name="executes",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="entry",
            name="withdrawn",
            field=models.BooleanField(
                help_text="By an undo. It can be read, and reaches no runbook or briefing.", null=True
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="administers",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="token",
            name="client_id",
            field=models.CharField(db_default="", default="", max_length=255),
        ),
        migrations.AddField(
            model_name="token",
            name="client_name",
            field=models.CharField(db_default="", default="", max_length=255),
        ),
        migrations.AddField(
            model_name="token",
            name="expires_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="last_used_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="purpose",
            field=models.CharField(
                choices=[("bearer", "Bearer"), ("sign_in", "Sign In"), ("app", "App")],
                db_default="bearer",
                default="bearer",
                max_length=10,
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
                    ("token_issued", "token_issued"),
                    ("token_revoked", "token_revoked"),
                    ("sign_in_link_issued", "sign_in_link_issued"),
                    ("password_set", "password_set"),
                    ("undone", "undone"),
                ],
                max_length=32,
            ),
        ),
    ]
