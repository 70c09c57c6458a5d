import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterchat.ops import gateway
from afterchat.ops.workspaces import waiting
from tests.support.processes import afterchat, http_chat, serving


@pytest.fixture
def task(codex):
    codex.start_work(task=(ref := codex.task()))
    return ref


def meanwhile(threads, call):
    running = threads.submit(call)
    threads.submit(gateway.let_go)
    return running


def test_the_reply_to_a_question_says_how_to_wait(codex, task):
    assert 'call get with refs="SHOP-N1", wait=40' in codex.text("log_work", kind="question", text="Why?")
    assert "There is no answer yet. To wait" in codex.text("log_work", kind="question", text="When?", wait=0.01)
    assert codex.text("get", refs=task, wait=0.01).endswith("Still without an answer: SHOP-N1, SHOP-N2.")
    assert "wait goes with" in codex.refused("log_work", kind="checkpoint", text="Half", wait=5)


def test_a_question_that_waits_holds_off_no_writer_even_with_a_key(owner, codex, task):
    asked = {"kind": "question", "text": "Which currency?", "wait": 3600}
    with ThreadPoolExecutor(1) as threads:
        asking = meanwhile(threads, lambda: gateway.call(codex.caller, "log_work", asked, idempotency_key="k"))
        assert waiting.until(lambda: owner.list_waiting().total, 30)
        owner.log_work(kind="answer", task=task, text="Euro")
    assert (asking.result().answer, asking.result().notices) == ("SHOP-N2", ["owner has answered, in SHOP-N2: Euro"])


def test_get_gives_the_answer_and_waits_on_through_a_rewording(owner, codex):
    first = codex.note("Which currency?", kind="question")
    second = codex.note("Euro or dollar?", kind="question", supersedes=first)
    assert codex.get(refs=first, wait=0.01).unanswered == [first]
    with ThreadPoolExecutor(1) as threads:
        reading = meanwhile(threads, lambda: codex.get(refs=first, wait=40))
        answer = owner.note("Euro", supersedes=second)
    assert ([one.ref for one in reading.result().items], reading.result().unanswered) == ([first, answer], [])


def test_an_answer_that_the_asker_may_not_read_is_not_given(owner, outsider):
    asked = outsider.note("Which currency?", kind="question")
    owner.update_note(ref=owner.note("Euro", project="FARM", supersedes=asked), move_to="SHOP")
    assert "Euro" not in outsider.text("get", refs=asked, wait=40)


@pytest.mark.sqlite
def test_the_command_waits_and_prints_the_answer(owner, codex, task):
    asking = ("question", "Which currency?", "--wait", "600", "--agent", "codex")
    with ThreadPoolExecutor(1) as threads:
        command = threads.submit(afterchat, *asking)
        assert waiting.until(lambda: owner.list_waiting().total, 30)
        owner.log_work(kind="answer", task=task, text="Euro, always")
    assert "Euro, always" in str(command.result())


@pytest.mark.anyio
@pytest.mark.sqlite
async def test_chats_that_wait_leave_the_server_its_threads(owner, codex, task):
    with serving("--no-runner") as server:
        async with http_chat(server.url, codex.token) as chat:
            asking = [
                asyncio.ensure_future(chat.log_work(kind="question", text=f"Question {number}?", wait=40))
                for number in range(6)
            ]
            while (await chat.list_items(type="note")).count("Question ") < 6:
                assert not any(one.done() for one in asking)
            for number in range(1, 7):
                await chat.log_work(kind="answer", question_ref=f"SHOP-N{number}", text="Yes")
            assert all("has answered" in reply for reply in await asyncio.gather(*asking))
