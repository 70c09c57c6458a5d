import pytest

from tests.support.inbox import kinds_told

pytestmark = pytest.mark.sqlite


def test_a_run_that_asks_and_then_fails_gives_one_message_for_each(shop, owner):
    owner.add_channel(command="exit 0")
    task = owner.task("Answer it")
    shop.script(build=["echo 42 >answer; afterchat question 'In words too?'", "exit 3"])
    shop.harness("run", task, "--builder", shop.role, "--review", "none", "--retry-wait", 0, exits=1)
    assert kinds_told() == [("question", "SHOP-N1")]
    owner.log_work(kind="answer", question_ref="SHOP-N1", text="Yes")
    shop.harness("resume", shop.run().number, exits=1)
    assert kinds_told() == [("stop", task)]
