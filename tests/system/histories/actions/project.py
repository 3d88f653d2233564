from tests.system.histories.driver import action


@action(2)
def change_setting(history):
    name = history.random.choice(["name", "about", "operator", "stale-days"])
    return history.usually("operator").set(
        name, history.random.randint(1, 9) if name == "stale-days" else history.text()
    )


@action(2)
def describe_agent(history):
    return history.anyone().describe_agent(**{name: history.maybe_text() for name in ("role", "engine", "display")})


@action(0.5)
def backup(history):
    return history.anyone().backup()
