from tests.system.histories.driver import action


@action(2)
def rollup(history):
    if history.chance(0.8):
        for session in history.operator.sessions():
            if session["active"]:
                history.operator.end_session(session["key"], reason="died")
    fields = ("slug", "built", "abandoned", "state", "next")
    return history.anyone().rollup(**{name: history.maybe_text() for name in fields})
