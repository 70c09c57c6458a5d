import pytest
from django.db import migrations, models

from afterchat.store.migrating import State

pytestmark = pytest.mark.sqlite


def after(*operations):
    """The models of a small app, after these operations."""
    start = [
        migrations.CreateModel("Shelf", [("id", models.AutoField(primary_key=True))]),
        migrations.CreateModel(
            "Book",
            [("id", models.AutoField(primary_key=True)), ("shelf", models.ForeignKey("library.shelf", models.CASCADE))],
        ),
    ]
    state = State()
    state.apps  # noqa: B018  The executor builds them first too.
    for operation in (*start, *operations):
        state = state.clone()
        operation.state_forwards("library", state)
    return state


def shelf_of_a_book(state):
    return state.apps.get_model("library", "Book")._meta.get_field("shelf").related_model


def test_a_new_column_builds_only_its_own_model_until_python_is_run():
    state = after(migrations.AddField("Shelf", "height", models.IntegerField()))
    assert hasattr(state.apps.get_model("library", "Shelf"), "height")
    assert not hasattr(shelf_of_a_book(state), "height")
    state.clear_delayed_apps_cache()
    assert hasattr(shelf_of_a_book(state), "height")


def test_foreign_keys_follow_a_change_of_the_key():
    state = after(migrations.AlterField("Shelf", "id", models.BigAutoField(primary_key=True)))
    assert isinstance(shelf_of_a_book(state)._meta.pk, models.BigAutoField)


@pytest.mark.parametrize(
    "renaming", [migrations.RenameModel("Shelf", "Rack"), migrations.AlterModelTable("Shelf", "library_rack")]
)
def test_foreign_keys_follow_a_renamed_table(renaming):
    assert shelf_of_a_book(after(renaming))._meta.db_table == "library_rack"
