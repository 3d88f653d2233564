"""Adds a few lines from the ledger to a prompt, or to a file's first edit. It opens the ledger only for a match."""

import os
import time

from cli.hooks import dialects, health
from cli.hooks.call import Call, WorkspacePaths, checkout_holding, tells_just_in_time, within
from cli.hooks.journal import Journal, last, read_lines, sessions_that_edited
from cli.hooks.told import Told

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from handoff_ledger.just_in_time.telling import Teller

SILENT_SECONDS = 12 * 3600
"""After this long, a session counts as over. One process may hold many conversations, and leave some for good."""

_MOST_SECONDS = 2.0
_LOCK_SECONDS = 0.2
_MOST_FILES = 20
_MOST_SESSIONS = 3

_Telling = tuple[str, list[str], list[str]]  # the text, the events in it, and the other keys that it settles


def at_prompt(call: Call, paths: WorkspacePaths) -> None:
    # Copilot CLI runs this before its start hook, which tells of the first prompt once `resume` has had its say.
    if call.host != "copilot" or os.path.exists(Journal(paths.local, call.agent, call.session).path):
        tell_of_prompt(call, paths, dialects.text(call.payload, "prompt"))


def tell_of_prompt(call: Call, paths: WorkspacePaths, prompt: str, after: str = "") -> None:
    """Answer with what the ledger has on a prompt. `after` is text that the answer holds already."""

    def compose(told: Told) -> _Telling | None:
        from handoff_ledger.just_in_time.matching import for_prompt

        matches = for_prompt(paths.local, prompt, known := told.keys())
        if not matches:
            return None
        with _open(call, paths) as teller:
            return teller.tell(matches, [], known, _own_since(call, paths, told))

    _answer(call, paths, "prompt", compose, after)


def at_edit(call: Call, paths: WorkspacePaths, edited: list[str]) -> None:
    def compose(told: Told) -> _Telling | None:
        checkouts = ((checkout_holding(path, paths.database), path) for path in edited[:_MOST_FILES])
        files = {name: checkout for checkout, path in checkouts if checkout and (name := checkout.inside(path))}
        known, matches = told.keys(), []
        others = [one for name in files for one in _other_editors(call, files[name], name, known)]
        keys, remarks = [key for key, _ in others[:_MOST_SESSIONS]], [words for _, words in others[:_MOST_SESSIONS]]
        if first := [name for name in files if f"file {name}" not in known]:
            from handoff_ledger.just_in_time.matching import for_files

            matches = for_files(paths.local, first, known)
        keys += [f"file {name}" for name in first]
        if not (matches or remarks):
            return "", [], keys
        with _open(call, next(iter(files.values()))) as teller:
            text, shown, passed = teller.tell(matches, remarks, known, _own_since(call, paths, told))
        return text, shown, [*passed, *keys]

    _answer(call, paths, "edit", compose)


def record_tellings(call: Call, paths: WorkspacePaths) -> None:
    """Record what the hooks told as reads. If the ledger is busy, that waits for the next telling or stop."""
    told = _told(call, paths)
    for moment, entries in told.unrecorded():
        with _open(call, paths) as teller:
            if teller.record(moment, entries):
                told.note(moment, entries, is_recorded=True)


def _answer(
    call: Call, paths: WorkspacePaths, moment: str, compose: "Callable[[Told], _Telling | None]", after: str = ""
) -> None:
    if not (call.session and dialects.adds_context(call.host, call.event, call.payload)):
        return
    if not (os.path.exists(paths.database) and tells_just_in_time(paths)):
        return
    told, found = _told(call, paths), []
    within(min(_MOST_SECONDS, call.time_left() / 2), lambda: _quietly(call, paths, lambda: found.append(compose(told))))
    if not (found and found[0]):
        return
    text, shown, settled = found[0]
    new = told.add([*shown, *settled])
    # Another hook that runs for the same event may have been quicker.
    if text and new and set(shown) <= set(new):
        call.answer = dialects.context(call.host, f"{after}\n\n{text}".lstrip(), call.event)
        if shown:
            told.note(moment, shown, is_recorded=False)
            call.once_printed.append(lambda: _quietly(call, paths, lambda: record_tellings(call, paths)))


def _quietly(call: Call, paths: WorkspacePaths, work: "Callable[[], None]") -> None:
    try:
        work()
    except Exception as error:
        # Only its kind is noted, since its message might quote the prompt.
        fault = f"Nothing was added just in time: {type(error).__name__}."
        health.note_run(paths.local, call.host, call.event, fault, "handoff verify")


def _told(call: Call, paths: WorkspacePaths) -> Told:
    return Told(paths.local, call.agent, call.session, dialects.text(call.payload, "agent_id"))


def _open(call: Call, paths: WorkspacePaths) -> "Teller":
    from handoff_ledger.just_in_time.telling import Teller

    teller = Teller.open(paths.root, agent=call.agent, session=call.session)
    teller.patience = _LOCK_SECONDS
    return teller


def _own_since(call: Call, paths: WorkspacePaths, told: Told) -> tuple[float, float]:
    """Since when the context holds what its agent wrote: in this session, and under any other id."""
    if told.is_subagent:
        return time.time(), time.time()
    forgotten = told.forgotten_at()
    # These hosts do not give their shell the session's id.
    lines = Journal(paths.local, call.agent, call.session).lines() if call.host in ("gemini", "cursor") else []
    return forgotten, max(forgotten, lines[0][0] if lines else time.time())


def _other_editors(call: Call, checkout: WorkspacePaths, name: str, known: dict[str, str]) -> list[tuple[str, str]]:
    """A key and a sentence for each other live session that has changed the file, in any worktree."""
    found, own = [], Journal(checkout.local, call.agent, call.session).path
    for path in sessions_that_edited(checkout.local, name, but=own):
        lines = read_lines(path)
        edits = [(when, value) for when, kind, value in lines if kind == "edit" and value.endswith(f"\0{name}")]
        if not edits or lines[-1][1] == "ended" or time.time() - os.path.getmtime(path) > SILENT_SECONDS:
            continue
        session = last(lines, "session")
        if f"editor {session} {name}" in known:
            continue
        from cli.hooks.liveness import is_running

        if is_running(last(lines, "process")) is not False:
            when, root = edits[-1][0], edits[-1][1].partition("\0")[0]
            where = "this checkout" if root == checkout.root else f"the checkout {os.path.basename(root)}"
            agent, _, its_id = session.partition("/")
            minutes = max(0, int(time.time() - when) // 60)
            words = f"Another live session ({agent}/{its_id[:8]}) changed {name} {minutes} min ago, in {where}."
            found.append((f"editor {session} {name}", words))
    return found
