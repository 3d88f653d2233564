from tests.system.histories.driver import AGENTS, action


@action(3)
def message(history):
    request = history.random.choice(
        [dict, lambda: {"notes": [history.text()]}, lambda: {"claims": history.pick("claim")[0]}]
    )
    thread = history.pick("message", "reply")[0] if history.chance(0.3) else None
    to = history.random.choice([*AGENTS, "anyone"])
    return history.anyone().message(history.text(), to=to, title=history.maybe_text(), thread=thread, **request())


@action(3)
def reply(history):
    lists = {name: [history.text()] for name in ("gaps", "suggested", "repairs") if history.chance(0.3)}
    return history.anyone().reply(history.pick("message", "reply")[0], history.text(), **lists)


@action(1)
def finding(history):
    return history.anyone().finding(history.pick("message", "reply", "finding")[0], history.text())


@action(2)
def brief(history):
    work = history.anyone()
    fact = work.claim(history.text(), run="exit 0")
    history.learn(3)
    lists = {name: [history.text()] for name in ("constraints", "recommendations", "evidence")}
    return work.brief(history.text(), title=history.maybe_text(), facts=fact, next_decision=history.text(), **lists)


@action(1)
def seam_with_brief(history):
    texts = {name: history.text() for name in ("goal", "stopped", "next")}
    return history.anyone().seam(**texts, brief=history.pick("brief")[0])
