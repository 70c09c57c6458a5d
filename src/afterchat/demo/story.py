"""Two months of a ferry's booking site, and last night's work on it. Every step is a real operation."""

import logging
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from afterchat.demo import sample_files
from afterchat.demo.setup import Player, Stage
from afterchat.domain.caller import OWNER
from afterchat.errors import AfterchatError, Refused
from afterchat.ops import gateway
from afterchat.ops.workspaces import waiting
from afterchat.system import shell

logger = logging.getLogger(__name__)
owner, gemini = Player(OWNER), Player("gemini")
claude, codex = Player("claude", has_checkout=True), Player("codex", has_checkout=True)
_RUNNER_S = 20
_REPLAY = """for day in $(seq 1 365); do
  echo "day $day: $((300 + day * 37 % 211)) bookings replayed, none overbooked"; sleep 3
done"""


def fill(folder: Path) -> None:
    stage = Stage(folder)
    with stage.set():
        _the_start(stage)
        tasks = _the_plan(stage)
        _the_night(stage, tasks)


def _the_start(stage: Stage) -> None:
    stage.ago(days=70)
    stage.commit("Count the deck in lane metres", sample_files.CODE)
    Player(OWNER, has_checkout=True)("bind_project", key="FERRY", name="Island ferry")
    for agent in (claude, codex, gemini):
        owner("add_agent", name=agent.name, write="FERRY", exec=agent is codex)
    owner("configure_workspaces", ask=["git push"])
    Player(OWNER, "GLOBAL").note("rule", "Never push to main without asking", tier="pinned")
    rule = "Money is whole cents, and times are the harbour's own"
    owner.note("rule", rule, "No floats, and no browser's time zone.", tier="pinned")
    permit = owner.file("harbour-permit.pdf", sample_files.permit(), tags="legal")
    owner.file("timetables.zip", sample_files.timetables())
    constraint = "No vehicle is loaded below 0.8 m of tide"
    owner.note("constraint", constraint, f"The permit says so: {permit}#L3.", tier="pinned")
    finding = "Two thirds of all bookings are made on a phone"
    claude.note("finding", finding, "Most of them in the queue, on one bar of signal.")
    first = claude.note("decision", "A place is held for 30 minutes during payment", "Long enough to find a card.")
    for title in ("Sell foot passengers' tickets", "Show today's sailings without signing in"):
        owner("update_task", ref=owner.task(title), status="done")
    stage.ago(days=6)
    hold = codex.note(
        "decision",
        "A place is held for 10 minutes during payment",
        "On summer Saturdays, abandoned holds kept a sailing **sold out** while it left a third empty.\n\n"
        "Rejected: no hold at all. People paid, and then found that their place was gone.",
        supersedes=first,
        tags="booking",
    )
    stage.ago(days=5)
    table = "| Hold | Payments that finish in time | Deck left empty |\n|---|--:|--:|\n"
    table += "| 30 minutes | 99.6% | 31% |\n| 10 minutes | 98.9% | 6% |\n| 5 minutes | 91.0% | 4% |"
    checklist = "- [x] Tell the harbour office\n- [ ] Show the time left on the payment page"
    claude("update_note", ref=hold, append=f"\n\n{table}\n\n{checklist}")
    # On Windows, python3 may only open the Microsoft Store.
    python = "python3" if os.name == "posix" and shell.which("python3") else shell.for_the_system([sys.executable])
    verify = f"{python} -m unittest -v"
    owner("update_project", key="FERRY", verify=verify, description="Timetable, fares and car-deck booking.")


def _the_plan(stage: Stage) -> dict[str, str]:
    stage.ago(days=2)
    log = claude.file("saturday-0740.log", sample_files.log(), tags="incident")
    claude.file("deck-by-sailing.png", sample_files.chart(), tags="incident")
    evidence = f"Each reads the free space before either writes: {log}#L212-216."
    cause = claude.note("finding", "Two requests can both pass the deck check", evidence)
    tasks = {
        "race": owner.task(
            "The car deck can never be overbooked",
            context=f"Saturday's 07:40 left a van on the slip. {cause} has the cause, and {log}#L212-216 shows it.",
            direction="Lock the sailing's row. Do not add a queue: we sell a few hundred places a day.",
            acceptance=[
                "Of two bookings for the last place, exactly one succeeds",
                "The other is offered the next sailing",
            ],
            priority="urgent",
            tags="booking",
        ),
        "refund": owner.task(
            "Refund every ticket when a sailing is cancelled",
            context="The office now refunds by hand, for hours after each storm.",
            acceptance=["Each ticket is refunded once, even if the job runs twice", "The email names the next sailing"],
            priority="high",
            needs_review=True,
            tags="payments",
        ),
        "tides": owner.task("Hide car places on sailings at low tide", tags="booking", priority="high"),
        "fares": owner.task(
            "Islanders pay the resident fare", tags="payments", acceptance="A resident's card halves the fare"
        ),
        "scan": owner.task("Scan tickets at the slip with no signal", tags="crew"),
        "replay": owner.task("Replay last year's bookings against the new deck check"),
        "list": owner.task("Print the passenger list for each sailing", tags="crew"),
    }
    owner.task("Offer a waiting list for full sailings", blocked_by=tasks["tides"], tags="booking")
    owner.task("Text passengers when a sailing is late", priority="high")
    owner.task("Let a booking say who needs help to board", acceptance="The crew's list shows it")
    owner.task("Book a bicycle as easily as a car", tags="booking")
    for title in ("Sell season tickets", "Translate the booking pages", "Show the ferry's position on a map"):
        owner.task(title, status="backlog", priority="low" if "map" in title else "normal")
    stage.ago(hours=14)
    owner("catch_up")
    for agent in (claude, codex):
        agent("briefing")
    return tasks


def _the_night(stage: Stage, tasks: dict[str, str]) -> None:
    def finish(agent: Player, name: str, module: str, summary: str) -> None:
        stage.commit(summary.partition(".")[0], sample_files.code_with_test(module))
        agent("finish_work", task=tasks[name], outcome="completed", summary=summary)

    stage.ago(hours=11)
    claude("start_work", task=tasks["race"], profile="debugging")
    stage.ago(hours=10.6)
    why = "A unique index cannot express lane metres."
    claude("log_work", task=tasks["race"], kind="decision", text="Lock the sailing's row while booking", why=why)
    stage.commit("Lock the sailing", {"deck.py": sample_files.CODE["deck.py"].replace("<=", ">")})
    with suppress(Refused):  # The tests fail, so the claim of success is refused.
        claude("finish_work", task=tasks["race"], outcome="completed", summary="Locked.")
    stage.ago(hours=10)
    stage.commit("Mend the comparison", sample_files.CODE)
    summary = "Booking now locks the sailing. Of 200 races for the last place, each had one winner."
    finish(claude, "race", "locking", summary)

    stage.ago(hours=9)
    codex("start_work", task=tasks["refund"])
    stage.ago(hours=8)
    summary = "Cancelling refunds each ticket under a key of its own, so a second run pays nothing twice."
    finish(codex, "refund", "refunds", summary)
    stage.ago(hours=7.5)
    claude("start_work", task=tasks["list"])
    stage.ago(hours=7)
    finish(claude, "list", "manifest", "The list prints on one page, and closes ten minutes before departure.")

    stage.ago(hours=6)
    gemini("start_work", task=tasks["scan"])
    stage.ago(hours=5.5)
    progress = "Tickets are signed, and verify offline. Next is catching one that is scanned twice."
    gemini("log_work", task=tasks["scan"], kind="checkpoint", text=progress)
    stage.ago(hours=4)
    claude("start_work", task=tasks["fares"])
    stage.ago(hours=3)
    question = "Does a second home on the island count as residence?\nIt decides 140 of 610 cards."
    claude("log_work", task=tasks["fares"], kind="question", text=question)
    stage.commit("Check residents' cards", sample_files.code_with_test("fares"))
    claude(
        "finish_work",
        task=tasks["fares"],
        outcome="blocked",
        summary="Cards are checked, and the fare is halved.",
        next_action="Load the cards, once it is known who counts.",
    )
    stage.ago(minutes=25)
    codex("start_work", task=tasks["replay"])
    stage.ago(minutes=4)
    progress = "The replay runs in a workspace. No sailing is overbooked so far."
    codex("log_work", task=tasks["replay"], kind="checkpoint", text=progress)


def go_on_in_a_workspace() -> None:
    """Start the demo's workspace once the server's runner is up. A machine with no sandbox goes without it."""

    def play() -> None:
        remote = Player(codex.name)
        try:
            waiting.until(lambda: any(one.online for one in owner("list_items", type="runner").items), _RUNNER_S)
            workspace = remote("create_workspace", project="FERRY", executor="sandbox", network=False).ref
            remote("exec", workspace=workspace, command="git push origin replay:main", wait_s=0)
            remote("exec", workspace=workspace, command=_REPLAY, wait_s=0)
        except AfterchatError as error:
            logger.info("The demo has no workspace: %s", error)
        finally:
            gateway.let_go()

    threading.Thread(target=play, name="afterchat-demo", daemon=True).start()
