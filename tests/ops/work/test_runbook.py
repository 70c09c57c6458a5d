from afterchat.domain.limits import RESULT_CHARS
from tests.support.work import write

INSTRUCTIONS = (
    "Keep it small.\n## Steps\n1. Add the flamingo table\nChecks: load a cart twice\nStop if the schema must change"
)


def sections(text):
    return dict(part.split("\n", 1) for part in text.split("\n## ")[1:])


def test_it_holds_all_that_a_stranger_needs(owner, builder, claude, shop):
    write(shop, "AGENTS.md", "Never shown")
    owner.update_project(key="SHOP", verify="make test")
    owner.note("Write plainly", kind="rule", project="GLOBAL")
    old = claude.note("Port 8000", kind="decision")
    claude.note("Port 9000", kind="decision", body="8000 is taken", supersedes=old)
    log = claude.file("one\nredis restarted\n")
    ref = claude.task(
        "Move carts", context="Carts vanish", direction="Use a table", acceptance="Survives", link=[old, f"{log}#L2"]
    )
    claude.log_work(task=ref, kind="question", text="Which TTL?")
    claude.log_work(task=ref, kind="instructions", text=INSTRUCTIONS)
    text = builder.text("start_work", task=ref, scope="src")
    expected = {
        "Goal": ["Carts vanish"],
        "Current state": [f"Checkout {shop} is at main@", "dirty: AGENTS.md", "Which TTL?"],
        "Known facts, not to be rediscovered": ["Port 9000", "8000 is taken", "> redis restarted"],
        "Execution": ["follow AGENTS.md", "Use a table", "Keep it small.", "1. Add the flamingo table"],
        "Constraints": ["Change only: src.", "Write plainly"],
        "Validation": ["`make test` exits 0", "1. Survives", "load a cart twice"],
        "Stop conditions": ["Stop if the schema must change"],
        "Report": ["finish_work"],
    }
    found = sections(text)
    assert list(found) == list(expected)
    assert [words for name, wanted in expected.items() for words in wanted if words not in found[name]] == []
    assert "Port 8000" not in text
    assert "Never shown" not in text


def test_instructions_claim_nothing_are_not_searched_and_lapse_with_their_run(owner, codex, claude):
    def followed():
        return [entry.text for entry in codex.get_runbook(task=ref).instructions]

    claude.log_work(task=(ref := claude.task()), kind="instructions", text="flamingo")
    owner.reindex()
    assert (codex.read(ref).ready, codex.found("flamingo"), codex.found("flamingo", exact=True)) == (True, [], [])
    codex.start_work(task=ref)
    assert "flamingo" not in codex.text("briefing")
    codex.start_work(task=ref, takeover=True)
    assert followed() == ["flamingo"]
    assert "has not seen these" in claude.text("log_work", task=ref, kind="instructions", text="pangolin")
    codex.log_work(kind="handover", text="Half", next_action="The rest")
    assert followed() == ["pangolin"]
    codex.start_work(task=ref)
    codex.finish_work(outcome="failed", summary="No")
    assert followed() == []


def test_it_fits_an_answer_whatever_stands_behind_it_and_says_what_is_cut(codex):
    notes = [
        codex.note(f"Note {n} " + "я" * 400, kind=("finding", "rule")[n % 2], body="слово " * 900) for n in range(150)
    ]
    ref = codex.task(
        context="why " * 90_000, direction="how " * 90_000, acceptance=[f"c{n}" * 99 for n in range(200)], link=notes
    )
    codex.start_work(task=ref)
    codex.log_work(kind="handover", text="state " * 90_000, next_action="Run the migration")
    text = codex.text("start_work", task=ref)
    assert len(text) < RESULT_CHARS
    assert len(sections(text)) == 8
    assert "Next action: Run the migration" in text
    assert f"[cut; get {ref}]" in text


def test_it_holds_nothing_that_the_reader_may_not_read(owner, outsider):
    ref = owner.task(project="FARM", link=owner.note("Secret", kind="constraint"))
    assert "Secret" not in outsider.start_work(task=ref).model_dump_json()
