import pytest


def test_an_agent_may_write_to_a_project_that_it_created(codex, outsider):
    assert outsider.create_project(key="lab", name="The lab").ref == "LAB"
    assert outsider.task(project="LAB") == "LAB-1"
    assert "may not write" in codex.refused("create_task", project="LAB", title="x")
    assert codex.kinds(project="LAB") == ["project_created", "task_created"]


@pytest.mark.parametrize("key", ["A", "1AB", "ABCDEFGHIJK", "A-B", "ЁЖ", "WS", "cred", "RN", "all", "GLOBAL", "shop"])
def test_a_key_that_is_malformed_reserved_or_taken_is_refused(owner, key):
    assert "key" in owner.refused("create_project", key=key)


def test_a_project_can_be_renamed_and_described_by_a_person(codex, owner):
    assert "Only a person" in codex.refused("update_project", key="SHOP", description="Overwritten for good")
    assert owner.update_project(key="SHOP", name="Web shop", description="Sells parts").name == "Web shop"
    assert "Sells parts" in codex.text("briefing", project="SHOP")
    assert owner.update_project(key="SHOP", clear="description").description == ""
    assert codex.history(event="project_updated").events[0].facts == {"fields": ["name", "description"]}
