from tests.system.histories.driver import action

SECTIONS = [None, None, None, "manifold", "primer", "genesis", "manifest", "roster", "protocol"]
STATEMENTS = ("claim", "decision", "order", "gap")


def evidence(history):
    if history.chance(0.3):
        (history.root / "pinned.txt").write_text(history.random.choice(["one\n", "two\n"]))
        return {"file": "pinned.txt"}
    if history.chance(0.1):
        return {"run": history.random.choice(["exit 0", "exit 1"])}
    return {"evidence": history.maybe_text()}


@action(10)
def claim(history):
    return history.anyone().claim(history.text(), section=history.random.choice(SECTIONS), **evidence(history))


@action(5)
def build_on(history):
    return history.anyone().claim(history.text(), based_on=[history.pick("claim", "decision")[0] for _ in range(2)])


@action(2)
def replace(history):
    target, author = history.pick("claim")
    return history.usually(author).claim(history.text(), replaces=target)


@action(2)
def fill_gap(history):
    return history.anyone().claim(history.text(), fills=history.pick("gap")[0])


@action(4)
def confirm(history):
    target, _ = history.pick("claim", "decision", "order")
    return history.anyone().confirm(target, partly=history.chance(0.2), **evidence(history))


@action(3)
def retract(history):
    target, author = history.pick(*STATEMENTS, "seam")
    return history.usually(author).retract(target, why=history.maybe_text())


@action(5)
def contradict(history):
    return history.anyone().contradict(history.pick(*STATEMENTS, "seam")[0], history.text(), **evidence(history))


@action(3)
def resolve(history):
    uphold = history.random.choice(["claim", "contradiction", "neither"])
    target, _ = history.pick("contradiction")
    return history.usually("operator").resolve(target, uphold=uphold, note=history.maybe_text())
