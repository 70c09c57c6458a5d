"""What hosts expect besides tools: prompts, resources and progress."""

from functools import partial

import anyio
import pytest
from mcp import MCPError, types

from afterchat.domain import limits
from afterchat.mcp import resources
from tests.support.processes import afterchat, http, http_chat, repository, serving, stdio_chat
from tests.support.work import commit

pytestmark = [pytest.mark.anyio, pytest.mark.sqlite, pytest.mark.warm]
AT = "afterchat://ref/"


async def text_at(client, ref):
    [content] = (await client.read_resource(AT + ref)).contents
    return content.text


async def refusal_of(call):
    with pytest.raises(MCPError) as raised:
        await call
    return raised.value.code, raised.value.message


async def progress_until_answered(chat, owner):
    """Wait for an answer, which is given only after two notifications. So they cannot have been held back."""
    question = owner.note(f"Which port for {id(chat)}?", kind="question")
    told = []

    async def on_progress(progress, total, message):
        if question in message:
            told.append(progress)
        if len(told) == 2:
            await anyio.to_thread.run_sync(partial(owner.note, f"Port {id(chat)}", supersedes=question))

    result = await chat.client.call_tool("get", {"refs": [question], "wait": 20}, progress_callback=on_progress)
    assert f"Port {id(chat)}" in result.content[0].text
    assert told == sorted(set(told))


async def test_a_chat_has_prompts_resources_and_progress(codex, owner):
    pinned = owner.note("Amounts are in cents", tier="pinned")
    task = owner.task("Take the payment", context="By card. " * 5000)
    file = owner.file("one\ntwo\nthree\n")
    hidden = owner.task("Shear the sheep", project="FARM")
    owner.new_agent("narrow", write="SHOP", read="SHOP")
    async with stdio_chat(env={"AFTERCHAT_AGENT": "narrow"}) as chat:
        client = chat.client
        assert [one.name for one in (await client.list_prompts()).prompts] == [
            "catch_up",
            "save_decisions",
            "next_task",
        ]
        [message] = (await client.get_prompt("next_task", {"project": "shop"})).messages
        assert "start_work" in message.content.text and "The project is SHOP" in message.content.text
        assert "not a project's key" in (await refusal_of(client.get_prompt("catch_up", {"project": "a b"})))[1]

        assert [one.uri for one in (await client.list_resources()).resources] == [AT + pinned, AT + task]
        assert await text_at(client, pinned) == await chat.get(refs=[pinned])
        long = await text_at(client, task)
        assert len(long) <= limits.RESULT_CHARS
        assert "By card." in await chat.get(refs=[task], cursor=long.split('"')[-2])
        cited = await text_at(client, f"{file}%23L2")
        assert "two" in cited and "three" not in cited
        _, why = await refusal_of(client.read_resource(AT + hidden))
        assert why == await chat.refused("get", refs=[hidden])

        [template] = (await client.list_resource_templates()).resource_templates
        reference = types.ResourceTemplateReference(uri=template.uri_template)
        for typed, values in (("shop-n", [pinned]), ("PAYM", [task]), ("sheep", [])):
            assert (await client.complete(reference, {"name": "ref", "value": typed})).completion.values == values
        await progress_until_answered(chat, owner)


async def test_a_finish_says_that_it_waits_for_the_verify_command(owner, tmp_path):
    shop, may_end = repository(tmp_path / "shop"), tmp_path / "may-end"
    afterchat("init", "SHOP", cwd=shop)
    owner.update_project(key="SHOP", verify=f"until test -e {may_end}; do sleep 0.1; done")
    task = owner.task()

    async def on_progress(progress, total, message):
        if message == f"Waiting for the verify command of {task}":
            may_end.touch()

    async with stdio_chat(cwd=shop) as chat:
        await chat.start_work(task=task)
        commit(shop, "pay.py")
        result = await chat.client.call_tool("finish_work", {"outcome": "completed"}, progress_callback=on_progress)
    assert "[done, verified]" in result.content[0].text


@pytest.mark.parametrize("pinned", [0, 2, 3])
def test_the_list_of_resources_is_paged(owner, monkeypatch, pinned):
    monkeypatch.setattr(limits, "RESOURCES_PAGE", 2)
    notes = [owner.note(f"Rule {n}", tier="pinned") for n in range(pinned)]
    tasks = [owner.task(f"Task {n}") for n in range(3)]
    owner.note("Not pinned")
    pages = [resources.listed(call := lambda name, arguments: getattr(owner, name)(**arguments), None)]
    while pages[-1].next_cursor:
        pages.append(resources.listed(call, pages[-1].next_cursor))
    assert [one.name for page in pages for one in page.resources] == [*reversed(notes), *tasks]
    assert max(len(page.resources) for page in pages) == 2


async def test_over_http_in_either_era(codex, owner):
    task = owner.task("Take the payment")
    with serving() as server, http(server.url, codex.token) as plain:
        for mode, missing in (("auto", types.INVALID_PARAMS), ("legacy", -32002)):
            async with http_chat(server.url, codex.token, mode=mode) as chat:
                assert chat.client.server_capabilities.resources
                assert "Take the payment" in await text_at(chat.client, task)
                assert (await refusal_of(chat.client.read_resource(AT + "SHOP-99")))[0] == missing
                await progress_until_answered(chat, owner)
            async with http_chat(server.url, codex.token, mode=mode, name="claude-code") as chat:
                assert chat.client.server_capabilities.prompts and not chat.client.server_capabilities.resources

        question = owner.note("Is it still open?", kind="question")
        call = {"name": "get", "arguments": {"refs": [question], "wait": 2}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        unasked = plain.post("/mcp", json=request, headers={"Accept": "application/json, text/event-stream"})
        assert "Still without an answer" in unasked.json()["result"]["content"][0]["text"]
