"""Task runs: adding tasks, taking them, and finishing them with evidence."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from handoff_ledger import git
from handoff_ledger.actions.evidence import DEFAULT_TIMEOUT, EvidenceActions, Files, Offer
from handoff_ledger.evidence.secrets import mask_path
from handoff_ledger.results import Id, Json, Recorded, Shown, one_or_more
from handoff_ledger.when import When
from ledger.errors import NotFound, Refused
from ledger.format.events import OPERATOR, format_time
from projections.reports import closing
from projections.reports import tasks as reports
from projections.rules import task_runs, tasks
from projections.rules.tasks import TASKS, Task, command_name
from projections.state.state import State
from projections.text import clip
from projections.views.overruling import news
from projections.views.task_names import Asker, meaning
from projections.views.tasks import describe, done_command, unchecked

_LABEL = re.compile("(?:task[-_ ]?)?#?([1-9][0-9]{0,8})")
_CHANGED_KEPT = 50


class TaskRecorded(Recorded):
    """A task event. `task` is the task as it then stood, as in tasks.json, and `message` says so in words."""

    __slots__ = ("message", "task")

    def __init__(self, recorded: Recorded, task: Json, message: str) -> None:
        super().__init__(recorded.id, recorded.short_id, recorded.type, recorded.session, repeated=recorded.repeated)
        self.warnings = recorded.warnings  # the same list, to which the commit adds
        self.task = task
        self.message = message

    @property
    def failed(self) -> bool:
        return self.type == "task-fail"

    def as_json(self) -> Json:
        return {**super().as_json(), "task": self.task}


class TaskActions(EvidenceActions):
    def add_task(
        self,
        name: str,
        *,
        id: str | None = None,
        feature: str | None = None,
        description: str | None = None,
        files: Files = (),
        depends_on: Id | Sequence[Id] = (),
        verify: str | None = None,
    ) -> TaskRecorded:
        """Add a task. A new `feature` after a finished run starts a new run. `verify` is only stored, never run."""
        body = {"text": name, "feature": feature, "description": description, "verify": verify}
        with self._telling() as told, self._writing() as transaction:
            state = transaction.state
            refs = {
                "number": _number(state, id),
                "depends_on": self._task_ids(state, depends_on, told),
                "names_feature": _is_new_feature(state, feature) or None,
            }
            return self._record_task("task", {**body, "files": one_or_more(files)}, refs, told)

    def start_task(self, task: Id | None = None) -> TaskRecorded:
        """Take a task, or else the next that is ready. One whose holder's session ended or died is taken over."""
        with self._telling() as told, self._writing() as transaction:
            state, now = transaction.state, format_time(self.clock())
            found = _next_free(state, now) if task is None else self._find_task(state, task, told)
            tasks.require_workable(found)
            if found["status"] == tasks.IN_PROGRESS and not tasks.is_abandoned(state, found, now):
                if found["session"] == f"{self._actor}/{transaction.session_for(self._actor, self.session)}":
                    raise Refused(f"You already hold {found['label']}.", done_command(state, found))
                raise tasks.held_elsewhere(found)
            tasks.require_dependencies_finished(state, found)
            return self._record_task("task-start", {}, {"target": found["id"], "takes_over": found["start"]}, told)

    def finish_task(
        self,
        task: Id | None = None,
        *,
        run: str | None = None,
        evidence: str | None = None,
        note: str | None = None,
        file: Files = (),
        timeout: int = DEFAULT_TIMEOUT,
    ) -> TaskRecorded:
        """Finish a task, or else the one in hand. If `run` fails or hangs, the result is a `failed` attempt instead."""
        with self._telling() as told:
            with self._reading() as view:
                found = self._task_or_own(view.state, task, told, is_final=True)
                tasks.require_workable(found)
                tasks.require_dependencies_finished(view.state, found)
                if run is None and evidence is None:
                    remedy = f'{done_command(view.state, found)}  (or, where nothing can be run: --evidence "…")'
                    raise Refused(f"{found['label']} is done only with evidence.", remedy)
            offer = Offer(evidence, file, run, timeout)
            return self._attempt("task-done", found["id"], {"text": note}, offer, told)

    def fail_task(
        self,
        task: Id | None = None,
        *,
        why: str | None = None,
        fix: str | None = None,
        run: str | None = None,
        evidence: str | None = None,
        file: Files = (),
        timeout: int = DEFAULT_TIMEOUT,
    ) -> TaskRecorded:
        """Record a failed attempt. The third makes the task stuck; after that, this adds to the stuck report."""
        with self._telling() as told:
            with self._reading() as view:
                found = self._task_or_own(view.state, task, told)
            if not (why or run or evidence or (fix and found["status"] == tasks.STUCK)):
                raise Refused(
                    "A failed attempt says what went wrong.", f'handoff task fail {command_name(found)} --why "…"'
                )
            offer = Offer(evidence, file, run, timeout)
            return self._attempt("task-fail", found["id"], {"text": why, "fix": fix}, offer, told)

    def skip_task(self, task: Id, *, why: str) -> TaskRecorded:
        """Give up a task. Those that depend on it no longer wait."""
        with self._telling() as told, self._writing() as transaction:
            found = self._find_task(transaction.state, task, told)
            is_anothers = found["status"] == tasks.IN_PROGRESS and self._actor not in (found["holder"], OPERATOR)
            if is_anothers and not tasks.is_abandoned(transaction.state, found, format_time(self.clock())):
                raise tasks.held_elsewhere(found)
            return self._record_task("task-skip", {"text": why}, {"target": found["id"]}, told)

    def reopen_task(self, task: Id, *, why: str | None = None) -> TaskRecorded:
        """Make a stuck or skipped task pending, with three new attempts; or hand back a task that one holds.

        The operator may also reopen one that is done.
        """
        with self._telling() as told, self._writing() as transaction:
            found = self._find_task(transaction.state, task, told)
            if found["status"] == tasks.PENDING:
                raise Refused(f"{found['label']} is already pending.", f"handoff task start {command_name(found)}")
            if found["status"] == tasks.DONE:
                return self._record_task("task-undo", {"text": why}, {"target": found["id"]}, told)
            refs = {"target": found["id"], "was": found["status"]}
            return self._record_task("task-reopen", {"text": why}, refs, told)

    def add_task_dependency(self, task: Id, *, on: Id | Sequence[Id]) -> TaskRecorded:
        """Make a task wait for others. A cycle is refused."""
        with self._telling() as told, self._writing() as transaction:
            state = transaction.state
            refs = {"target": self._find_task(state, task, told)["id"], "depends_on": self._task_ids(state, on, told)}
            return self._record_task("task-dependency", {}, refs, told)

    def tasks(self, *, include_earlier: bool = False, at: When | Id | None = None) -> Shown:
        """The current run: its `feature`, `status`, `progress` and `tasks`. `include_earlier` lists every run's."""
        with self._reading(at) as view:
            return Shown(*reports.overview(view.state, view.now, include_earlier=include_earlier))

    def closing(self, session_key: str) -> Shown:
        """A session's closing message: `progress`, `state`, `command`, `lacks` and `commit_message`."""
        with self._reading() as view:
            facts = closing.closing(view.state, session_key, view.now, self.layout.folders["tasks"])
            return Shown(closing.tell(facts), facts)

    def _attempt(self, kind: str, task_id: str, body: Json, offer: Offer, told: list[str]) -> TaskRecorded:
        from handoff_ledger.transaction import check_content

        # Every foreseeable refusal comes before the task is taken, and before a command that may have effects.
        offer.require_runnable()
        self._pins(offer.files)
        texts = {name: text for name, text in {**body, "evidence": offer.typed}.items() if text is not None}
        command = {} if offer.command is None else {"run": {"command": offer.command.strip(), "bytes": 0}}
        check_content(kind, {**{name: text.strip() for name, text in texts.items()}, **command}, None)
        if command:
            with self._writing() as transaction:
                self._hold(transaction.state, task_id, kind)
                told += transaction.warnings  # a start that this makes has no result of its own to carry them
        fields, proof = self._gather(offer)
        fields["changed"] = self._uncommitted_files()
        kind = "task-fail" if proof == "failed" else kind
        with self._writing() as transaction:
            refs = {"target": task_id, "start": self._hold(transaction.state, task_id, kind)}
            if kind == "task-done":
                refs["proof"] = "run" if command else "typed"
            return self._record_task(kind, {**body, **fields}, refs, told)

    def _hold(self, state: State, task_id: str, kind: str) -> str | None:
        """Return the event by which the actor holds a task. A free task is taken now, which saves the caller a step."""
        task = TASKS.of(state, task_id)
        if task["status"] == tasks.STUCK and kind == "task-fail":
            return None
        is_own = task["status"] == tasks.IN_PROGRESS and task["holder"] == self._actor
        if is_own and not tasks.is_abandoned(state, task, format_time(self.clock())):
            return task["start"]
        return self.start_task(task_id).id

    def _uncommitted_files(self) -> list[str]:
        """List the files that git shows as changed or new, except the generated files."""
        changed = git.ask(self.root, "diff", "--name-only", "--relative", "-z", "HEAD", "--")
        new = git.ask(self.root, "ls-files", "--others", "--exclude-standard", "-z")
        ours = (".handoff/", *(f"{folder}/" for folder in self.layout.folders.values()))
        paths = {path for path in (changed + new).split("\0") if path.strip() and not path.startswith(ours)}
        kept = sorted(paths - {"HANDSHAKE.md"})[:_CHANGED_KEPT]
        return [mask_path(path) for path in kept]

    def _record_task(self, event_type: str, body: Json, refs: dict[str, Any], told: list[str]) -> TaskRecorded:
        with self._writing() as transaction:
            recorded, state = self._record(event_type, body, refs), transaction.state
            recorded.warnings += told
            task = TASKS.of(state, refs.get("target", recorded.id))
            if flag := unchecked(state, task):
                recorded.warnings.append(f"The operator will see {task['label']} flagged: {flag}.")
            return TaskRecorded(recorded, describe(state, task), reports.outcome(state, task, recorded.id))

    @contextmanager
    def _telling(self) -> Iterator[list[str]]:
        """Yield a list for what the caller must be told. A refusal gets it too, with what others did to its work."""
        told: list[str] = []
        try:
            yield told
        except Refused as refusal:
            if self.agent:
                with self._reading() as view:
                    told += news(view.state, self.agent, self.session, self._asker(view.state).chain)
            refusal.message = " ".join([refusal.message, *(line for line in told if line not in refusal.message)])
            raise

    def _asker(self, state: State) -> Asker:
        place = self._place(state)
        return Asker(self.agent, self.session, place.chain if place else None)

    def _find_task(self, state: State, given: Id, told: list[str], *, is_final: bool = False) -> Task:
        """Find a task, and add to `told` if its name is in doubt. A write that cannot be undone takes no guess."""
        text = given.strip().lower() if isinstance(given, str) else given.id
        label = f"task-{number[1]}" if (number := _LABEL.fullmatch(text)) else None
        meant = meaning(state, label, self._asker(state)) if label else None
        if re.fullmatch("[0-9a-f]{4,64}", text) and (not meant or state.store.matching(text)):
            if meant:
                raise Refused(f"{text} is a task's number and also starts an id.", f"give {label}, or more of the id")
            event = state.event(self._resolve(state, text))
            return tasks.find(state, event.refs.get("target", "") if event.type.startswith("task-") else event.id)
        if meant is None:
            raise NotFound(f'There is no task "{clip(text, 8)}". A task is named like task-3.', "handoff task list")
        if meant.is_guess and is_final:
            raise Refused(meant.doubt, f"give the id of the one that you mean, in place of {text}")
        if meant.doubt:
            told.append(f"{meant.doubt} It was taken to mean the first. For another, give its id.")
        return meant.task

    def _task_ids(self, state: State, given: Id | Sequence[Id], told: list[str]) -> list[str]:
        return [self._find_task(state, one, told)["id"] for one in one_or_more(given)]

    def _task_or_own(self, state: State, given: Id | None, told: list[str], *, is_final: bool = False) -> Task:
        if given is not None:
            return self._find_task(state, given, told, is_final=is_final)
        actor = self._actor
        held = [task for task in tasks.of_run(state) if task["status"] == tasks.IN_PROGRESS and task["holder"] == actor]
        held = [task for task in held if task["session"] == f"{actor}/{self.session}"] or held
        if len(held) != 1:
            labels = ", ".join(map(command_name, held[:8]))
            raise Refused(f"{actor} holds {labels or 'no task'}.", "name the task; see: handoff task list")
        return held[0]


def _number(state: State, label: str | None) -> int:
    if label is None:
        number = tasks.next_number(state)
        # After the greatest number that a header can hold, the gaps below it are used.
        return number if number <= tasks.GREATEST_NUMBER else tasks.lowest_free_number(state)
    match = _LABEL.fullmatch(label.strip().lower())
    if not match:
        raise Refused(f'"{clip(label, 8)}" is not a task\'s id.', "give one like task-3, or leave --id out")
    if tasks.labelled(state, f"task-{match[1]}"):
        raise Refused(f"There is already a task-{match[1]}.", "leave --id out, to get the next free one")
    return int(match[1])


def _is_new_feature(state: State, feature: str | None) -> bool:
    run = task_runs.current(state)
    named = state.body(run["feature"]).optional("feature") if run and run["feature"] else None
    if feature is None or feature == named:
        return False
    if run and named and run["unfinished"]:
        remedy = "finish or skip them first (handoff task list), or leave --feature out to add to that run"
        raise Refused(f'The run for "{clip(named, 12)}" has unfinished tasks.', remedy)
    return True


def _next_free(state: State, now: str) -> Task:
    if free := tasks.available(state, now):
        return free[0]
    run = task_runs.current(state)
    if run and run["unfinished"]:
        raise Refused("No task is ready: each that is left is held, stuck or waiting.", "handoff task list")
    raise Refused("No task is left to do.", 'handoff task add "NAME"')
