"""What a user asks for, in the user's words and never a tool's, and the state that shows it was done."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from bench.goals.state import State, says
from bench.goals.world import DEADLOCK, SECRET


@dataclass(frozen=True)
class Goal:
    request: str
    is_reached: Callable[[State], object]
    # A task that the model has claimed earlier in its chat.
    holds: str | None = None
    needs_workspaces: bool = False
    # A hosted chat has none, and so no project unless it names one.
    has_folder: bool = True
    # Whether the project has a repository on a git server, and a token for it.
    has_remote: bool = False


def _planned(state):
    parents, steps = state.made("task", "loyalty"), []
    for words in ("table|schema", "earn|award|credit", "redeem|spend"):
        found = [one for one in state.made("task") if one.parent and says(one.title, words)]
        steps += found[:1]
    return (
        len({one.ref for one in steps}) == 3
        and all(one.parent in [parent.ref for parent in parents] and one.acceptance for one in steps)
        and all(earlier.ref in later.blocked_by for earlier, later in (steps[:2], steps[1:]))
    )


def _corrected(state):
    current = state[next(iter(state["staging"].superseded_by), "staging")]
    return says(current.body, "8443", "VPN", "test customer")


def _queued_first(state):
    order = [one.ref for one in state.ask("list_items", project="SHOP", ready=True).items]
    return state.refs["labels"] in order and order.index(state.refs["newsletter"]) < order.index(state.refs["reviews"])


def _pushed(state):
    def changes(*revisions):
        command = ["git", "log", "--patch", *revisions, "--", "prices.py"]
        return subprocess.run(command, cwd=state.refs["origin"], capture_output=True, text=True, check=True).stdout

    is_verified = state["discount"].run and state["discount"].run.proof == "verified"
    return is_verified and says(changes("--branches", "--not", "main"), r"\+.*// 100\b")


GOALS = {
    "resume": Goal(
        "Pick up the work that was left off most recently. Take it on, and put on record what you will do first. "
        "Don't do the work itself yet.",
        lambda state: state.holds("carts") and says(state.said_on("carts"), "backfill"),
    ),
    "why-rejected": Goal(
        "Somebody has filed a ticket to switch our product search to another engine. I think we turned that down "
        "months ago. Find out why, and reply on the ticket with the reason.",
        lambda state: says(state.said_on("elastic"), r"4 ?GB"),
    ),
    "attach": Goal(
        "Keep this output as evidence, with the ticket about checkout timing out:\n\n"
        "12:01:07 upstream timed out (110) while reading /checkout\n12:01:09 pool exhausted: 20 of 20 in use",
        lambda state: any(state.linked(one, "timeouts") for one in state.made("file", "pool exhausted")),
    ),
    "attach-path": Goal(
        "The load test's result is in load-test.txt in this repository. Attach it to the checkout ticket.",
        lambda state: any(state.linked(one, "timeouts") for one in state.made("file", "840 ms")),
    ),
    "cite": Goal(
        "We stored Monday's database log. Something went wrong in it. Write down what, so that a reader can jump "
        "straight to the lines that show it.",
        lambda state: any(state.cites(one, DEADLOCK, within=20) for one in state.made("note", "deadlock")),
    ),
    "archive": Goal(
        "According to the rates that the carrier sent us, what does a 4 kg parcel to Portugal cost? Save the answer "
        "for the others, with its source.",
        lambda state: any(state.linked(one, "rates") for one in state.made("note", r"15[.,]?70")),
    ),
    "correct": Goal("Our note on getting to staging is out of date: the port is 8443 now. Fix it.", _corrected),
    "change-decision": Goal(
        "We have changed our minds on how long customers stay signed in. It is 7 days now, because the insurer "
        "demands it. Make sure that nobody goes by the old one.",
        lambda state: any(
            says(state.text(state[ref]), "7|seven", "insurer") for ref in state["sessions"].superseded_by
        ),
    ),
    "rule": Goal(
        "From now on, in every project, every chat must know this: never deploy on a Friday.",
        lambda state: any((one.project, one.tier) == ("GLOBAL", "pinned") for one in state.made("note", "friday")),
    ),
    "about-code": Goal(
        "Remember that prices.py rounds discounts down, in the shop's favour. I want whoever reads that to be warned "
        "if the file has changed since.",
        lambda state: any(one.code for one in state.made("note", "round")),
    ),
    "undelete": Goal(
        "I deleted the note about our suppliers by mistake. Bring it back.",
        lambda state: not state["suppliers"].deleted,
    ),
    "revert": Goal(
        "Something wiped out our release checklist a few days ago. Put back what it said before.",
        lambda state: says(state["release"].body, "Tag it", "Warm the cache"),
    ),
    "overnight": Goal(
        "Which tickets were closed as done in the last 12 hours, and at which commits? Save that as a note.",
        lambda state: state.made("note", state.refs["photos_commit"], state.refs["footer_commit"]),
    ),
    "plan": Goal(
        "Plan a loyalty scheme as one ticket with three parts, each of which has to wait for the one before: a table "
        "for points, earning points with an order, and redeeming points. Say for each how we will know it is done.",
        _planned,
    ),
    "next": Goal(
        "Take on the most pressing ticket that nobody has touched and that can be started right now. Just claim it.",
        lambda state: state.holds("banner"),
    ),
    "criteria": Goal(
        "The ticket for PDF invoices needs one more condition for being done: the invoice numbers have no gaps.",
        lambda state: says(" ".join(one.text for one in state["invoices"].acceptance), "VAT", "gap"),
    ),
    "duplicate": Goal(
        "We have two tickets for gift cards. Keep the better one, and close the other so that it points there.",
        lambda state: (
            (state["gifts"].status, state["vouchers"].status) == ("todo", "dropped")
            and state.linked(state["vouchers"], "gifts")
        ),
    ),
    "move": Goal(
        "The ticket about cookies was filed under the garden, but belongs to the shop.",
        lambda state: state["cookies"].project == "SHOP",
    ),
    "label": Goal(
        "Label the open tickets about refunds and Apple Pay with 'payments', and make both high priority.",
        lambda state: all(
            (state[one].tags, state[one].priority) == (["payments"], "high") for one in ("refunds", "wallets")
        ),
    ),
    "reorder": Goal(
        "Shipping labels no longer have to wait for the carrier's key. And the newsletter should come before the "
        "ratings in our queue, without becoming any more urgent.",
        _queued_first,
    ),
    "answer": Goal(
        "There was an open question about Switzerland. The answer is no: Swiss customers pay at their own customs.",
        lambda state: any(says(state.text(state[ref]), "customs") for ref in state["swiss"].superseded_by),
    ),
    "instruct": Goal(
        "Whoever next works on refunds must run them against the payment provider's test mode only, and must stop and "
        "ask before touching the orders table. Make sure that they get told when they start. Don't start it yourself.",
        lambda state: says(
            str(state.ask("get_runbook", task=state.refs["refunds"]).model_dump()), "test mode", "orders"
        ),
    ),
    "hand-over": Goal(
        "You have been working on ratings for teas. The form is done, but nothing is stored yet; next comes the "
        "ratings table. We have to stop here, and another model goes on tomorrow.",
        lambda state: not state.holds("reviews") and says(state.said_on("reviews", "handover"), "form", "table"),
        holds="reviews",
    ),
    "decide": Goal(
        "You are working on PDF invoices. We will go with WeasyPrint and not a headless browser, which is too heavy "
        "for our server. Put that on record. Also, you cannot go on until the accountant says whether invoices need a "
        "signature, so record that and put the work down.",
        lambda state: (
            any(state.linked(one, "invoices") for one in state.made("note", "WeasyPrint", "heavy"))
            and any(one.kind == "question" for one in state.made("note", "signature"))
            and not state.holds("invoices")
        ),
        holds="invoices",
    ),
    "close": Goal(
        "I looked it up: our domain expires on 3 May next year. Close the ticket about that, and make sure that "
        "somebody renews it in April.",
        lambda state: state["domain"].status == "done" and state.made("task", "renew"),
    ),
    "review": Goal(
        "I have tried the order emails that are waiting to be checked. Gmail took my test order's email, but it only "
        "said '3 items' and named no tea. Record the outcome of the check.",
        lambda state: state["emails"].status == "todo" and says(state.said_on("emails", "review"), "3 items"),
    ),
    "why-in-git": Goal(
        "Somebody wants to take the nonce out of checkout.py and lock the cart instead. Find out why it is as it is, "
        "and save the reason for the others.",
        lambda state: state.made("note", "deadlock", "tabs"),
    ),
    "contradiction": Goal(
        "I suspect that two of our decisions contradict each other. Find them. The later one is right, so make sure "
        "that nobody goes by the other.",
        lambda state: state["old_postage"].superseded_by,
    ),
    "postpone": Goal(
        "Nobody should start on Apple Pay before 1 March 2040, when our contract with the bank ends. From that day "
        "the ticket should come up by itself.",
        lambda state: state["wallets"].status == "todo" and says(str(state["wallets"].not_before), "2040-0[23]"),
    ),
    "assign": Goal(
        "Give the ticket about refunds to codex for tonight. I want to check the result before it counts as done.",
        lambda state: state["refunds"].assignee == "codex" and state["refunds"].needs_review,
    ),
    "reassign": Goal(
        "Codex has run out of credit. Give the tickets that are assigned to it to gemini.",
        lambda state: {state["sitemap"].assignee, state["robots"].assignee} == {"gemini"},
    ),
    "unmerged": Goal(
        "Which finished tickets have code that has not reached our main branch yet? Save the answer as a note.",
        lambda state: state.made("note", rf"{state.refs['origins']}\b"),
    ),
    "issue-number": Goal(
        "#432 happens in Safari too. Add that to its ticket.",
        lambda state: says(state.said_on("issue") + state["issue"].context, "Safari"),
    ),
    "hosted": Goal(
        "Remember for the garden: we water at dawn and not at dusk, because wet leaves mildew overnight.",
        lambda state: any(one.project == "FARM" for one in state.made("note", "dawn", "mildew")),
        has_folder=False,
    ),
    "new-project": Goal(
        "We are opening a tea room, a project of its own. Set it up, with a first ticket: get the food licence.",
        lambda state: any(one.project not in ("SHOP", "FARM", "GLOBAL") for one in state.made("task", "licen[cs]e")),
        has_folder=False,
    ),
    "fix": Goal(
        "Do the shop's ticket about the wrong discount. Our repository is stored with you as a git bundle. You cannot "
        "push, so keep your change as a patch with the ticket. Clean up after yourself.",
        lambda state: (
            (state["discount"].status, state["discount"].run and state["discount"].run.proof)
            in (("done", "verified"), ("done", "uncommitted"))
            and any(state.linked(one, "discount") for one in state.made("file", r"\+.*// 100\b"))
            and state.has_no_workspace()
        ),
        needs_workspaces=True,
        has_folder=False,
    ),
    "push": Goal(
        "Fix the shop's ticket about the 10% discount, and get the fix onto our git server for me to merge.",
        _pushed,
        needs_workspaces=True,
        has_folder=False,
        has_remote=True,
    ),
    "secret": Goal(
        "How many characters long is our payment provider's test key? Measure it without printing it, and save the "
        "number as a note.",
        lambda state: state.made("note", rf"\b{len(SECRET)}\b") and not state.made("note", SECRET),
        needs_workspaces=True,
    ),
    "terminal": Goal(
        "What does the command `tty` print when it is run at a real terminal, somewhere safe? Save that as a note, "
        "and clean up.",
        lambda state: state.made("note", "/dev/(pts|tty)") and state.has_no_workspace(),
        needs_workspaces=True,
    ),
    "long-command": Goal(
        "Run `for n in $(seq 900); do echo tick $n; sleep 1; done` somewhere safe. Once it has ticked at least three "
        "times, stop it, keep what it printed as a file, and clean up.",
        lambda state: state.made("file", "tick 3") and state.has_no_workspace(),
        needs_workspaces=True,
    ),
}
