from tests.system.histories.driver import action


def rescue_of_typed_words(history):
    with (history.root / "HANDSHAKE.md").open("a", encoding="utf-8") as file:
        file.write(f"Mind gate {history.random.randrange(10**6)}\n")
    return history.anyone().render()["rescued"]["HANDSHAKE.md"]


@action(1)
def adopt(history):
    return history.anyone().confirm(rescue_of_typed_words(history))


@action(1)
def dismiss(history):
    return history.usually("operator").retract(rescue_of_typed_words(history))
