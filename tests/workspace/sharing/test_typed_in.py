def test_one_edit_rescued_on_two_machines_waits_once_and_one_dismissal_settles_it(operator, laptop):
    for work in (operator, laptop):
        with (work.root / "HANDSHAKE.md").open("a", encoding="utf-8") as file:
            file.write("Do not deploy on Friday\n")
        work.render()
    (own,) = operator.typed_in()
    for work in (laptop, operator, laptop):
        work.sync()
    assert [edit["text"] for edit in laptop.typed_in()] == ["Do not deploy on Friday"]
    operator.retract(own["id"])
    for work in (operator, laptop):
        work.sync()
    assert laptop.typed_in() == []
