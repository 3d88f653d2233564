from tests.system.histories.driver import action


@action(2)
def move(history):
    section = history.random.choice(["own", "manifold", "genesis", "manifest"])
    return history.usually("operator").move(history.pick("claim")[0], section, why=history.maybe_text())


@action(1)
def merge(history):
    return history.usually("operator").merge(history.pick("claim")[0], history.pick("claim")[0])


@action(1)
def prune(history):
    return history.usually("operator").prune(history.pick("claim", "decision", "order", "gap", "seam")[0])
