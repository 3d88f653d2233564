"""The tools. A function's signature is its schema and its docstring its description, and agents pay for each word."""

from typing import Literal

from cli.hooks.journal import has_hooks
from cli.hooks.unhanded import other_sessions
from cli.mcp.arguments import Tool
from cli.mcp.reads import Resumed
from cli.mcp.remedies import for_tools
from cli.output import hit_lines
from handoff_ledger import Recorded, Workspace
from handoff_ledger.clones import resume_or_join
from handoff_ledger.display import minute, speaker
from handoff_ledger.errors import Refused

_LOG_LINES = 50


def resume(work: Workspace, beacon: str | None = None, budget: int = 2000, about: str | None = None) -> str:
    """Call first: the next step, standing orders and what awaits you. budget is in tokens. beacon: one pasted from an
    earlier session. about: a task, to get what bears on it."""
    resumption = resume_or_join(
        work, beacon=beacon, budget=budget, about=about, record=False, others=other_sessions(work)
    )
    result = Resumed("\n".join([resumption.text, *map(for_tools, resumption.warnings)]))
    result.resumption = resumption
    return result


def claim(
    work: Workspace,
    text: str,
    evidence: str | None = None,
    files: list[str] | None = None,
    section: str | None = None,
    based_on: list[str] | None = None,
    replaces: str | None = None,
    fills: str | None = None,
) -> str:
    """Record a lasting fact. files (PATH or PATH:FROM-TO) pin lines that prove it. based_on, replaces and fills (a gap)
    take ids. section: manifold (work under way), primer, genesis, manifest or roster; else your own."""
    recorded = work.claim(
        text,
        evidence=evidence,
        file=files or (),
        section=section,
        based_on=based_on or (),
        replaces=replaces,
        fills=fills,
    )
    return _recorded(recorded)


def review(
    work: Workspace,
    action: Literal["confirm", "partly", "contradict", "retract"],
    id: str,
    text: str | None = None,
    files: list[str] | None = None,
) -> str:
    """Confirm (or partly confirm) or contradict an entry, or retract your own. text: what you found. Confirming your
    own needs files (PATH:FROM-TO)."""
    if action == "retract":
        _require_unused(action, files=files)
        return _recorded(work.retract(id, why=text))
    if action == "contradict":
        return _recorded(work.contradict(id, _required(action, "text", text), file=files or ()))
    return _recorded(work.confirm(id, evidence=text, file=files or (), partly=action == "partly"))


def decide(
    work: Workspace, text: str, because: str, rejected: list[list[str]] | None = None, replaces: str | None = None
) -> str:
    """Record a decision. rejected: [alternative, why] pairs."""
    rejected = [pair for pair in rejected or () if pair]
    if any(len(pair) != 2 for pair in rejected):
        raise Refused("Each item of rejected is an alternative and why it lost.", 'give rejected=[["…", "…"]]')
    pairs = [(alternative, why) for alternative, why in rejected]
    return _recorded(work.decide(text, because=because, rejected=pairs, replaces=replaces))


def note(work: Workspace, text: str) -> str:
    """Log an action in your session."""
    return _recorded(work.note(text))


def seam(
    work: Workspace,
    goal: str,
    stopped: str,
    next: str,
    to: str | None = None,
    done: str | None = None,
    abandoned: str | None = None,
    worked_by: list[str] | None = None,
) -> str:
    """Hand off before you stop. stopped: the exact point reached. next: a step to start cold, naming a file or command.
    to: an agent, or "anyone"."""
    recorded = work.seam(
        goal=goal, stopped=stopped, next=next, to=to, done=done, abandoned=abandoned, worked_by=worked_by or ()
    )
    return _recorded(work.deliver_seam(recorded, to, has_hooks=has_hooks(work.layout.local, work.agent, work.session)))


def ack(
    work: Workspace,
    id: str,
    understood: str | None = None,
    first_action: str | None = None,
    action: Literal["take", "decline", "complete"] = "take",
) -> str:
    """Take (default) or decline a handoff, saying what you understood and, to take it, your first_action. Or complete
    your own once it is taken."""
    if action == "complete":
        _require_unused(action, understood=understood, first_action=first_action)
        return _recorded(work.complete(id))
    understood = _required(action, "understood", understood)
    if action == "take":
        _required(action, "first_action", first_action)
    recorded = work.ack(id, understood=understood, first_action=first_action, no=action == "decline")
    return _recorded(work.deliver(recorded))


def rollup(
    work: Workspace,
    slug: str | None = None,
    built: str | None = None,
    abandoned: str | None = None,
    state: str | None = None,
    next: str | None = None,
    dry_run: bool = False,
) -> str:
    """Sum up the handoffs so far. Parts left out are drafted."""
    parts = {"slug": slug, "built": built, "abandoned": abandoned, "state": state, "next": next}
    return work.draft_rollup(**parts).text if dry_run else _recorded(work.rollup(**parts))


def message(work: Workspace, text: str, to: str | None = None, reply_to: str | None = None) -> str:
    """Ask another agent, or answer a message by its id."""
    if reply_to is None:
        return _recorded(work.message(text, to="anyone" if to is None else to))
    _require_unused("a reply", to=to)
    return _recorded(work.reply(reply_to, text))


def task(
    work: Workspace,
    action: Literal["add", "start", "done", "fail", "skip", "reopen"],
    id: str | None = None,
    text: str | None = None,
    depends_on: list[str] | None = None,
    feature: str | None = None,
    description: str | None = None,
) -> str:
    """Work on a task. text: its name (add), real output that shows it works (done), else why. id is like task-3, and
    defaults to the next or the one you hold. depends_on, feature and description are for add."""
    if action != "add":
        _require_unused(action, depends_on=depends_on, feature=feature, description=description)
    match action:
        case "add":
            name = _required(action, "text", text)
            recorded = work.add_task(name, id=id, depends_on=depends_on or (), feature=feature, description=description)
        case "start":
            _require_unused(action, text=text)
            recorded = work.start_task(id)
        case "done":
            recorded = work.finish_task(id, evidence=_required(action, "text", text))
        case "fail":
            recorded = work.fail_task(id, why=_required(action, "text", text))
        case "skip":
            recorded = work.skip_task(_required(action, "id", id), why=_required(action, "text", text))
        case "reopen":
            recorded = work.reopen_task(_required(action, "id", id), why=text)
    return f"{_recorded(recorded)}\n{recorded.message}".rstrip()


def show(
    work: Workspace, what: str = "handshake", at: str | None = None, by: str | None = None, type: str | None = None
) -> str:
    """Read an id or: handshake (default), index, rollup, tasks, audit, log (filters: by, type).
    at: a past time or id."""
    if what == "log":
        return _log(work, at, by, type)
    _require_unused("anything but the log", by=by, type=type)
    if what == "tasks":
        return work.tasks(at=at).text
    if what == "audit":
        from cli.attention import whole_list, whose

        findings = [f"{one['message']} → {whose(one)}{for_tools(one['command'])}" for one in whole_list(work, at)]
        return "\n".join(findings) or "Nothing needs attention."
    return work.show(what, at=at).text


def verify(work: Workspace) -> str:
    """Check the ledger and its files for tampering."""
    return work.verify().text


def search(
    work: Workspace, words: str, by: str | None = None, type: str | None = None, since: str | None = None
) -> str:
    """Find what was ever said, by words or a question, best first. Mind each hit's state."""
    hits = work.search(words, by=by, type=type, since=since, match="any")
    return "\n".join([hit_lines(hits), *([] if hits else work.name_warnings(by))])


# `resume` keeps a receipt of what it showed, but changes no entry and no document, so a host need not ask first.
_READ_ONLY = (resume, show, search, verify)
_WRITING = (claim, review, decide, note, seam, ack, rollup, message, task)
TOOLS = {tool.__name__: Tool(tool, read_only=tool in _READ_ONLY) for tool in (*_READ_ONLY, *_WRITING)}


def _log(work: Workspace, at: str | None, by: str | None, kind: str | None) -> str:
    events = work.log(by=by, type=kind, at=at, limit=_LOG_LINES + 1, brief=True)
    lines = [
        f"{one['short_id']} {minute(one['date'])} {speaker(one['author'], one['imported'])} {one['type']} "
        f"{one['summary']}".rstrip()
        for one in events[:_LOG_LINES]
    ]
    older = [f'For older ones, add at="{one["short_id"]}"' for one in events[_LOG_LINES:]]
    return "\n".join(lines + older or ["No event matches.", *work.name_warnings(by)])


def _recorded(recorded: Recorded) -> str:
    return "\n".join([recorded.short_id, *map(for_tools, recorded.warnings)])


def _required(action: str, name: str, value: str | None) -> str:
    if value is None:
        raise Refused(f'The action "{action}" needs {name}.', f'call again with {name}="…"')
    return value


def _require_unused(use: str, **arguments: object) -> None:
    """Refuse arguments that would have no effect, since dropping one would lose what the agent meant to record."""
    if names := " and ".join(name for name, value in arguments.items() if value):
        raise Refused(f"With {use}, {names} would have no effect.", f"call again without {names}")
