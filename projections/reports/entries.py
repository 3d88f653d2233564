"""The facts about one event or entry, for `show ID`, `log`, `search` and the viewer."""

from typing import Any

from ledger.format.events import Event
from projections import catalog
from projections.bodies import ERASED, Body
from projections.quoting import quote_argument
from projections.reports.keys import short
from projections.rules import entries, handshake_layout, keys, project, reads, seams
from projections.rules.entry_records import CONTRADICTIONS, ENTRIES, POSTS, RESOLUTIONS, SEAMS, STATEMENTS, Entry
from projections.rules.tasks import TASKS
from projections.state.state import State
from projections.text import clip, one_line, plural
from projections.views import grounds, handoffs, wording
from projections.views import tasks as task_views
from projections.views.branches import PinCheck

_LISTED = 50
_TARGET_WORDS = 10
_NAMED_SUBJECTS = 3


def log_entry(state: State, event: Event) -> dict[str, Any]:
    """Describe an event for `log`. `time` is when it was recorded, and `date` when an import says it was written."""
    body = Body.of(event)
    effect = _lack_of_effect(state, event)
    is_waiting = not effect and event.id in state.waiting
    imported = not effect and "imported" in event.refs
    committed = body.optional("commit_date") if event.type == "import" else None
    return {
        "id": event.id,
        "short_id": state.store.short_id(event.id),
        "type": event.type,
        "actor": event.actor,
        "time": event.time,
        "session": event.session,
        "body": None if body.erased else body.fields,
        "refs": event.refs,
        "imported": imported,
        "author": entries.author_of(event) if imported else event.actor,
        "date": entries.date_of(event) if imported else committed or event.time,
        "summary": effect or f"({wording.WAITING}) " * is_waiting + _summary(state, event, body),
        "in_effect": not effect and not is_waiting,
        **({"shown_state": None, "ground": ""} if effect else _shown(state, event)),
    }


def _shown(state: State, event: Event) -> dict[str, Any]:
    """Return the state to print and its ground. `state` and `status` keep the words that programs rely on."""
    entry, word, ground = ENTRIES.get(state, event.id), None, ""
    if entry and SEAMS.includes(entry):
        word = handoffs.plain_state(state, entry) + ", contradicted" * bool(entry.get("disputes"))
        return {"shown_state": word, "ground": "", "stage": handoffs.stage(state, entry)}
    if entry and TASKS.includes(entry):
        word, ground = entry["status"], task_views.ground(state, entry)
    elif entry and STATEMENTS.includes(entry):
        word, ground = grounds.shown_state(entry), grounds.ground(state, entry)
    elif event.type == "confirmation" and event.refs.get("proof") == "failed":
        word = "failed"
    elif event.type == "task-done" and (task := TASKS.of(state, event.refs["target"]))["outcome"] == event.id:
        word, ground = task["status"], task_views.ground(state, task)
    return {"shown_state": word, "ground": ground}


def describe(state: State, event: Event, now: str, file_changed: PinCheck) -> dict[str, Any]:
    described = log_entry(state, event)
    entry = ENTRIES.get(state, event.id)
    if entry is None:
        return described
    body = state.body(event.id)
    flags = wording.flags(state, entry, now, file_changed=file_changed)
    history = dict.fromkeys(reversed(state.newest(f"history/{event.id}", _LISTED)))
    described.update(
        text=wording.gist(body),
        state=entries.state_word(entry),
        status=entry["status"],
        stale=any(flag.startswith("stale") for flag in flags),
        flags=flags,
        section=handshake_layout.section_of(shelf) if (shelf := entry.get("shelf")) else None,
        contradictions=entry.get("disputes", []),
        based_on=entry.get("based_on", []),
        rests_on_unsound=entry.get("shaky", []),
        dependents=dependents(state, event.id),
        told=_told(state, entry),
        history=[log_entry(state, state.event(other)) for other in history],
    )
    if SEAMS.includes(entry):
        described.update({name: body.optional(name) or None for name in ("goal", "stopped", "next")})
        described.update({name: entry.get(name) for name in ("to", "taker", "worked_by", "rolled_up_into", "label")})
        described["automatic"] = bool(entry.get("automatic"))
        described.update(status=seams.status(entry), index_status=seams.index_status(entry), invoked_by=entry["author"])
    return described


def standing(
    state: State, event: Event, now: str, *, in_effect: bool, file_changed: PinCheck = None
) -> tuple[str, list[str]]:
    """Return the event's state in a word or two, and any further reasons to doubt it."""
    if not in_effect and (event.id not in state.waiting or _lack_of_effect(state, event)):
        return "no effect", []
    entry = ENTRIES.get(state, event.id)
    flags = wording.flags(state, entry, now, file_changed=file_changed) if entry else []
    if not in_effect and not entry:
        flags.append(wording.WAITING)
    if entry and entry.get("disputes") and entry["status"] != entries.LIVE:
        flags.insert(0, entry["status"])
    if entry["retired"] if entry and "retired" in entry else entries.is_history(event):
        flags.insert(0, "history, no longer current")
    return _word(state, event, entry), flags + _discredited_subjects(state, event, entry)


def dependents(state: State, entry_id: str) -> list[str]:
    """Return the live claims that are based on an entry, directly or not, nearest first."""
    return [key for key in entries.resting_on(state, entry_id) if ENTRIES.of(state, key)["status"] == entries.LIVE]


def pin_again(state: State, entry: Entry) -> str:
    """Return the command that pins a claim again after its lines have changed."""
    files = [quote_argument(one_line(wording.pin_label(pin)), "PATH") for pin in wording.pins(state, entry)[:3]]
    return f"handoff confirm {entry['id'][:8]} --file {' --file '.join(files or ['PATH'])}"


def _told(state: State, entry: Entry) -> list[dict[str, Any]]:
    return [
        {
            "agent": reader,
            "time": reads.TOLD.of(state, f"{entry['id']}/{reader}"),
            "before_it_was_disputed": reader in entry.get("misled", ()),
            "owed_a_correction": state.has(f"corrections/{reader}", entry["id"]),
        }
        for reader in state.oldest(f"told/{entry['id']}")
    ]


def _lack_of_effect(state: State, event: Event) -> str | None:
    if void := keys.VOIDED.get(state, event.id):
        return f"void, since revocation {void[:8]} had not seen it: {clip(wording.gist(Body.of(event)), 30)}"
    if ignored := project.IGNORED.get(state, event.id):
        return f"no effect: {ignored['why']}"
    if not catalog.knows(event) or state.has("unreadable", event.id):
        return "of a newer kind: upgrade to read"
    chain = project.CHAINS.get(state, event.chain)
    if chain and event.id not in state.waiting and state.has(f"waiting/{chain['machine']}", event.id):
        return f"from a machine not yet admitted: {clip(wording.gist(Body.of(event)), 30)}"
    return None


def _summary(state: State, event: Event, body: Body) -> str:
    refs, gist = event.refs, clip(wording.gist(body), 40)
    target = refs.get("target", "")
    about = wording.quote(state, target, _TARGET_WORDS) if ENTRIES.get(state, target) else ""
    match event.type:
        case "seam":
            to = f" → {refs['to']}" if refs.get("to") else ""
            goal = clip(body.text("goal"), 14) or "No goal stated"
            return f"{goal}{to}. Next: {clip(body.text('next'), 24) or 'none stated'}"
        case "ack":
            return f"{'takes' if refs['confirmed'] else 'cannot take'} {target[:8]}: {gist}"
        case "resolution":
            return f"{target[:8]}: upholds {refs.get('uphold', 'as imported')}" + (f". {gist}" if gist else "")
        case "contradiction" if about:
            return f"{about} vs {gist}"
        case "replacement":
            return f"{about}, by {refs['by'][:8]}"
        case "rollup":
            through = wording.through(state, refs.get("through"))
            return f"{gist}: covers {len(refs.get('covers', ())) + len(refs.get('rollups', ()))}{through}"
        case "import" if "retires" in refs or "revives" in refs:
            return f"{gist} has the newest handoff; earlier ones are history"
        case "import" if body.optional("commit"):
            verb = "deleted" if "deleted" in body.fields else "as it was"
            return f"{gist}, {verb} in commit {one_line(body.optional('commit')[:8])}"
        case "backup" if refs["reason"] == "foreign":
            return f"rescued {gist}, which the events here do not account for"
        case "backup":
            return f"copied to {gist}" if refs["reason"] == "copy" else f"rescued {gist}, changed outside the ledger"
        case "adoption":
            return f"adopted the typed-in words of {target[:8]} as claim {refs['claim'][:8]}"
        case "dismissal" if (done := state.store.find(target)) and done.type == "task-done":
            task = wording.quote(state, done.refs["target"])
            return f"accepted {task} without its own check" + (f": {gist}" if gist else "")
        case "dismissal":
            return f"dismissed the typed-in words of {target[:8]}" + (f": {gist}" if gist else "")
        case "enrol" | "admit" | "chain":
            return f"key {short(refs.get('key', refs.get('machine', '')))}"
        case "operator-key" | "credential" | "revocation":
            return ": ".join(filter(None, [f"key {short(refs['key'])}", gist]))
        case "capture":
            return f"observed {refs['session']}: {_capture_summary(body)}"
        case "read" if moment := body.optional("moment"):
            return f"was shown {len(refs.get('shown', ()))} just in time ({moment})"
        case "read":
            return f"resumed, and was shown {len(refs.get('shown', ()))} new"
        case "merge" | "prune":
            return " ".join([*(other[:8] for other in refs["targets"][:10]), gist]).strip()
        case "session-update":
            said = [body.optional(name) for name in ("goal", "context", "title", "phase")]
            said += body.texts("threads") + body.texts("done")
            changed = [name for name in refs if name != "imported"]
            return clip("; ".join(filter(None, said)), 40) or ", ".join(changed).replace("_", " ")
        case "session-end":
            return f"{refs['session']}: {refs['reason']} {gist}".strip()
        case "setting" | "agent":
            return f"{refs['name']}: {refs.get('number', gist)}"
        case "init":
            follows = f", after ledger {refs['follows'][0]['ledger'][:8]}" if refs.get("follows") else ""
            return f"started the ledger of {clip(project.about(state, 'name')[0], 12)}{follows}"
    replaces = f" (replaces {refs['replaces'][:8]})" if "replaces" in refs else ""
    return ": ".join(filter(None, [about, gist or evidence_summary(body)])) + replaces


def _capture_summary(body: Body) -> str:
    turns = body.parts("turns")
    commands, failed = (sum(turn.number(name) or 0 for turn in turns) for name in ("commands", "failed"))
    files = list(dict.fromkeys(file.optional("path") for turn in turns for file in turn.parts("files")))
    told = [
        plural(len(turns), "turn") + " of a sub-agent" * bool(body.optional("subagent")),
        plural(commands, "command") + f" ({failed} failed)" * bool(failed) if commands else "",
        f"changed {plural(len(files), 'file') if files[1:] else clip(files[0], 6)}" if files else "",
    ]
    return ERASED if body.erased else ", ".join(filter(None, told))


def evidence_summary(body: Body) -> str:
    """Summarise an event's evidence, for an event that has no text of its own."""
    run = body.part("run")
    captured = f"captured {clip(run.text('command'), 12)}, {wording.run_outcome(run)}" if run.fields else ""
    pinned = ", ".join(clip(wording.pin_label(pin), 6) for pin in body.parts("pins")[:3])
    return captured or clip(body.optional("evidence"), 30) or (pinned and f"pinned {pinned}")


def _word(state: State, event: Event, entry: Entry | None) -> str:
    if event.refs.get("proof") == "failed" and event.type == "confirmation":
        return "failed"
    if event.type == "ack" and not event.refs["confirmed"]:
        return "declined"
    if entry is None:
        return "observed" if event.type == "capture" else "recorded"
    if CONTRADICTIONS.includes(entry) and entry["status"] == entries.LIVE:
        return "open"
    if CONTRADICTIONS.includes(entry) and "resolution" in entry:
        uphold = RESOLUTIONS.of(state, entry["resolution"])["uphold"]
        return "resolved" if uphold is None else "upheld" if uphold == "contradiction" else "rejected"
    if RESOLUTIONS.includes(entry) and entry["uphold"]:
        return f"upholds {entry['uphold']}"
    if SEAMS.includes(entry) and not entry.get("disputes") and entry["status"] != "overturned":
        return seams.status(entry)
    if entry["kind"] == "task":
        return entry["status"]
    has_state = entry["kind"] in (*STATEMENTS.kinds, "contradiction", "seam", "finding")
    return entries.state_word(entry) if has_state else "recorded"


def _discredited_subjects(state: State, event: Event, entry: Entry | None) -> list[str]:
    """Flag an event that is about a discredited entry. It often repeats that entry's words, and could mislead."""
    subjects = [event.refs.get("target"), *event.refs.get("facts", ()), *event.refs.get("claims", ())]
    if entry and POSTS.includes(entry):
        subjects += state.event(entry["thread"]).refs.get("claims", ())
    flags = []
    for subject in filter(None, (ENTRIES.get(state, each or "") for each in dict.fromkeys(subjects))):
        short = subject["id"][:8]
        if event.type == "task-done" and TASKS.includes(subject) and subject["outcome"] != event.id:
            flags.append(f"{subject['label']} has been reopened or finished again since")
        elif event.type == "contradiction" and subject["status"] in (entries.LIVE, "overturned"):
            continue  # the contradiction's own state already says so
        elif entries.is_discredited(subject):
            fate = "contradicted" if subject["status"] == entries.LIVE else subject["status"]
            flags.append(f"about {short}, which is {fate}")
    return flags[:_NAMED_SUBJECTS]
