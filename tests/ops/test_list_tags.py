def test_tags_come_by_their_use_and_by_their_likeness(owner):
    owner.task(tags="prepay, payments")
    owner.task(tags="prepay")
    owner.note(tags="pay, café")
    owner.update_task(ref=owner.task(tags="gone"), deleted=True)
    assert owner.list_tags().names == ["prepay", "café", "pay", "payments"]
    assert owner.list_tags(type="task").names == ["prepay", "payments"]
    assert owner.list_tags(like="#Pay").names == ["pay", "payments", "prepay"]
    assert owner.list_tags(like="cafe").names == ["café"]
    assert owner.list_tags(like="paymnets").names == ["payments"]
    assert owner.list_tags(like="zebra").names == []


def test_the_tags_of_a_project_that_one_may_not_read_are_left_out(owner, outsider):
    owner.task(tags="takeover")
    outsider.task(tags="taken")
    assert outsider.list_tags(like="take").names == ["taken"]
    assert outsider.text("list_tags") == "taken"
