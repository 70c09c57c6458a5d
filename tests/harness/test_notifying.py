import pytest

from tests.support.inbox import Inbox, running

pytestmark = pytest.mark.sqlite


def test_a_run_that_asks_and_then_fails_sends_one_message_for_each_before_it_ends(shop, owner):
    task = owner.task("Answer it")
    shop.script(build=["echo 42 >answer; afterchat question 'In words too?'", "exit 3"])
    with running(Inbox()) as inbox:
        owner.add_channel(url=inbox.url)
        shop.harness("run", task, "--builder", shop.role, "--review", "none", "--retry-wait", 0, exits=1)
        owner.log_work(kind="answer", question_ref="SHOP-N1", text="Yes")
        shop.harness("resume", shop.run().number, exits=1)
    sent = [[(one["kind"], one["ref"]) for one in request.json["items"]] for request in inbox.requests.queue]
    assert sent == [[("question", "SHOP-N1")], [("stop", task)]]
