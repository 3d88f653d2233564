"""The text of `show ID`. Every line that an agent wrote is indented, so that none can imitate one of our labels."""

from collections.abc import Iterator, Sequence
from typing import Any

from projections.bodies import Body
from projections.documents import catalog
from projections.reports.entries import evidence_summary
from projections.rules.entry_records import ENTRIES, POSTS
from projections.state.state import State
from projections.text import clip, minute, one_line, speaker, visible, with_ground
from projections.views import wording
from projections.views.grounds import state_with_ground

_LABEL_WIDTH = 12
_ATTACHMENT_LINES = 200
_TITLES = {"stopped": "stopped at", "first_action": "first action", "source": "recover from", "evidence": "typed"}


def tell(state: State, told: dict[str, Any], after: Sequence[str] = ()) -> str:
    """Return the story, or else the document that the event is part of, and then the lines `after`."""
    short = told["short_id"]
    post = POSTS.get(state, told["id"])
    thread = post and post["thread"]
    for document in (f"rollup/{told['id']}", f"brief/{told['id']}", f"thread/{thread}"):
        if catalog.exists(state, document):
            page = "\n".join(text for text, _ in catalog.render(state, document).lines).rstrip()
            waiting = [f"({told['type']} {short} is {wording.WAITING})"] * (told["id"] in state.waiting)
            # A thread has several posts, so this says which one the lines are about.
            about = ["", f"About {told['type']} {short}:", *after] if after else []
            return "\n".join([*waiting, page, *about])
    marks = [with_ground(told["shown_state"] or told.get("state"), told["ground"])]
    if told.get("state") == "contradicted" and told["status"] != "live" and told["type"] != "seam":
        marks.append(f"and {told['status']}")
    who = speaker(told["author"], told["imported"])
    headline = f"{told['type']} {short} {'' if told['imported'] else 'by '}{who}, {minute(told['date'])}"
    lines = [": ".join(filter(None, [headline, ", ".join(filter(None, marks))]))]
    for label, text in _facts(state, told):
        first, *rest = visible(text).strip().split("\n")
        lines += [f"  {label:<{_LABEL_WIDTH}} {first}", *(f"  {'':<{_LABEL_WIDTH}} {line}".rstrip() for line in rest)]
    return "\n".join([*lines, *after])


def _facts(state: State, told: dict[str, Any]) -> Iterator[tuple[str, str]]:
    body = state.body(told["id"])
    if "state" not in told or not (told["in_effect"] or told["id"] in state.waiting):
        yield "what", told["summary"]
    if body.erased:
        yield "text", "(erased)"
    yield from _body(body)
    yield from (("warning", flag) for flag in told.get("flags", ()))
    for check in told.get("checks", ()):
        yield "warning" if check["flagged"] else "observed", check["message"]
        if check["command"]:
            status = "" if check["exit"] is None else f"exit {check['exit']}, "
            transcript = f"$ {check['command']}\n{check['output']}".rstrip()
            yield "really ran", f"{transcript}\n({status}{minute(check['ran_at'])})"
    for name in ("section", "to", "taker", "rolled_up_into"):
        if value := told.get(name):
            yield name.replace("_into", "").replace("_", " "), value[:8] if name == "rolled_up_into" else value
    if told.get("worked_by", [])[1:]:
        yield "worked by", ", ".join(told["worked_by"])
    refs = told["refs"] if told["in_effect"] else {}
    for label, ids in (
        ("about", [refs.get("target", "")]),
        ("brief", [refs.get("brief", "")]),
        ("based on", told.get("based_on", ())),
        ("supports", told.get("dependents", [])[:20]),
    ):
        for key in ids:
            if other := ENTRIES.get(state, key):
                gist = clip(wording.gist(state.body(key)), 16)
                yield label, f'{key[:8]} [{state_with_ground(state, other)}] "{gist}"'
    for event in told.get("history", ()):
        who, gist = speaker(event["author"], event["imported"]), _gist(state, event)
        yield "then", f"{minute(event['date'])} {event['type']} {event['short_id']} by {who}{gist and ': ' + gist}"
    for reader in told.get("told", ()):
        before = ", before it was disputed" if reader["before_it_was_disputed"] else ""
        owed = ", not yet corrected" if reader["owed_a_correction"] else ""
        yield "shown to", f"{reader['agent']}, {minute(reader['time'])}{before}{owed}"
    session = f", in session {told['session']}" if told["session"] else ""
    yield "signed", f"by {told['actor']}, {told['time']}{session}"
    yield from _attachments(state, told["id"])


def _gist(state: State, event: dict[str, Any]) -> str:
    body = state.body(event["id"])
    if event["type"] == "resolution":
        return str(event["summary"]).partition(": ")[2]
    return clip(wording.gist(body), 40) or evidence_summary(body)


def _body(body: Body) -> Iterator[tuple[str, str]]:
    order = ("text", "goal", "stopped", "next", "because", "understood", "first_action")
    for name in sorted(body.fields, key=lambda name: order.index(name) if name in order else len(order)):
        label = _TITLES.get(name) or one_line(name.replace("_", " "))[:_LABEL_WIDTH]
        if name == "run":
            run = body.part(name)
            commit = f", at commit {run.optional('commit')[:12]}" if run.optional("commit") else ""
            yield "captured", wording.transcript(run, commit)
        elif name == "pins":
            yield from (("pinned", wording.pin_label(pin)) for pin in body.parts(name))
        elif body.optional(name) or body.number(name) is not None:
            yield label, body.optional(name) or str(body.number(name))
        elif body.texts(name):
            yield label, "\n".join(body.texts(name))
        else:
            for part in body.parts(name):
                fields = sorted(part.fields, key=lambda field: field in ("text", "why"))
                yield label, " — ".join(filter(None, map(part.optional, fields)))


def _attachments(state: State, event_id: str) -> Iterator[tuple[str, str]]:
    for commitment in state.event(event_id).attachments:
        data = state.store.attachment(commitment).data
        lines = ["(erased)"] if data is None else data.decode(errors="replace").split("\n")
        more = [f"… and {len(lines) - _ATTACHMENT_LINES} more lines"] if lines[_ATTACHMENT_LINES:] else []
        yield "contents", "\n".join([line[:2000] for line in lines[:_ATTACHMENT_LINES]] + more)
