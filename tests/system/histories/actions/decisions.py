from tests.system.histories.driver import action


@action(3)
def decide(history):
    replaces, author = history.pick("decision") if history.chance(0.2) else (None, "claude")
    return history.usually(author).decide(
        history.text(),
        because=history.text(),
        rejected=[(history.text(), history.text()) for _ in range(history.random.randrange(4))],
        witnesses=[history.text() for _ in range(history.random.randrange(2))],
        replaces=replaces,
    )


@action(1)
def replace_anothers_decision(history):
    replaces = history.pick("decision")[0]
    return history.usually("operator").decide(history.text(), because=history.text(), replaces=replaces)


@action(2)
def gap(history):
    return history.anyone().gap(history.text(), source=history.text())


@action(2)
def order(history):
    replaces = history.pick("order")[0] if history.chance(0.2) else None
    return history.usually("operator").order(history.text(), replaces=replaces)
