from tests.system.histories.driver import action


def _a_task(history, *statuses):
    """Usually a task that the action can apply to, and now and then any."""
    listed = history.operator.tasks(include_earlier=True)["tasks"]
    fitting = [task for task in listed if task["status"] in statuses]
    if not fitting and "pending" in statuses:
        return history.anyone().add_task(history.text()).task
    choices = fitting if fitting and history.chance(0.9) else listed
    return history.random.choice(choices) if choices else {"id": "task-1", "agent": None}


def _worker(history, task):
    return history.usually(task["agent"]) if task["agent"] else history.anyone()


@action(3)
def add_task(history):
    return history.anyone().add_task(
        history.text(),
        feature=history.text() if history.chance(0.3) else None,
        description=history.maybe_text(),
        files=[history.text() for _ in range(history.random.randrange(3))],
        depends_on=[_a_task(history)["id"]] if history.chance(0.3) else [],
        verify=history.maybe_text(),
    )


@action(2)
def start_task(history):
    return history.anyone().start_task(_a_task(history, "pending")["id"] if history.chance(0.5) else None)


@action(2)
def finish_task(history):
    task = _a_task(history, "in_progress", "pending")
    command = history.random.choice([None, None, "echo passed", "echo failed && exit 1"])
    return _worker(history, task).finish_task(task["id"], run=command, evidence=history.text())


@action(3)
def fail_task(history):
    task = _a_task(history, "in_progress", "stuck", "pending")
    work = _worker(history, task)
    for _ in range(history.random.choice([1, 3])):
        recorded = work.fail_task(
            task["id"], why=history.text(), fix=history.maybe_text(), evidence=history.maybe_text()
        )
    return recorded


@action(1)
def skip_task(history):
    return history.anyone().skip_task(_a_task(history, "stuck", "pending")["id"], why=history.text())


@action(1)
def reopen_task(history):
    task = _a_task(history, "stuck", "skipped", "in_progress")
    return _worker(history, task).reopen_task(task["id"], why=history.maybe_text())


@action(2)
def reopen_a_done_task(history):
    return history.usually("operator").reopen_task(_a_task(history, "done")["id"], why=history.maybe_text())


@action(1)
def add_task_dependency(history):
    return history.anyone().add_task_dependency(_a_task(history, "pending")["id"], on=_a_task(history)["id"])


@action(1)
def end_a_working_session(history):
    reason = history.random.choice(["task_completed", "context_limit", "error", "user_interrupt"])
    work = _worker(history, _a_task(history, "in_progress", "stuck", "done"))
    return work.end_session(reason=reason, summary=history.maybe_text())
