from tests.system.histories.driver import AGENTS, action


@action(6)
def seam(history):
    return history.anyone().seam(
        **{name: history.text() for name in ("goal", "stopped", "next")},
        **{name: history.maybe_text() for name in ("done", "abandoned")},
        to=history.random.choice([None, "anyone", "anyone", "codex"]),
        worked_by=history.random.sample(AGENTS, history.random.randrange(2)),
    )


@action(5)
def ack(history):
    target, sender = history.pick("seam")
    if len(history.made) % 2:  # the sender worked on, and was cut off
        history.acting_as(sender).automatic_seam("The session ended.", edits={"warmup.py": history.clock()})
    return history.anyone().ack(target, understood=history.text(), first_action=history.text(), no=history.chance(0.2))


@action(4)
def complete(history):
    target, sender = history.pick("seam")
    return history.usually(sender).complete(target)
