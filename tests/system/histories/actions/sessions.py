from tests.system.histories.driver import action


@action(1)
def note(history):
    return history.anyone().note(history.text())


@action(1)
def start_session(history):
    return history.anyone().start_session(goal=history.maybe_text())


@action(1)
def end_session(history):
    return history.anyone().end_session(summary=history.maybe_text())


@action(2)
def resume(history):
    history.anyone().resume()


@action(3)
def let_days_pass(history):
    history.clock.advance(days=history.random.choice([1, 3, 9, -2]))
