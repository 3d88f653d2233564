from ledger.errors import NotFound
from tests.system.histories.driver import action

MARKS = ["#cache-keys", "#dst", "[[Harbour Timezones]]", ""]


def _any_session(history):
    sessions = history.operator.sessions(include_ended=True)[:8]
    if not sessions:
        raise NotFound("There is no session yet.", "play on")
    return history.random.choice(sessions)["key"]


def _some(history):
    return [f"{history.text()} {history.random.choice(MARKS)}" for _ in range(history.random.randrange(3))]


@action(4)
def update_session(history):
    return history.anyone().update_session(
        goal=history.maybe_text(),
        context=history.maybe_text(),
        title=history.random.choice([None, None, "auto", "Cache Keys | #tides"]),
        phase=history.text() if history.chance(0.1) else None,
        threads=_some(history),
        done=_some(history),
        files=[f"src/tide.py - {note}" for note in _some(history)],
        momentum=history.random.choice([None, "rising", "falling"]),
    )


@action(2)
def close_thread(history):
    work = history.acting_as(history.pick("session-update")[1])
    if history.chance(0.5):
        work.update_session(threads=[history.text()])
    threads = [thread["id"] for thread in work.show_session()["threads"]]
    return work.update_session(close=history.random.sample(threads, min(2, len(threads))))


@action(2)
def follow_session(history):
    return history.anyone().start_session(goal=history.maybe_text(), parent=_any_session(history))


@action(1)
def merge_session(history):
    return history.anyone().merge_session(_any_session(history), what=history.text())


@action(2)
def promote(history):
    return history.anyone().promote(history.text(), type="script", target=history.text(), why=history.maybe_text())


@action(1)
def complete_promotion(history):
    return history.anyone().complete_promotion(history.pick("promotion")[0])
