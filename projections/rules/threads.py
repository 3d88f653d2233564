"""Threads: a message, its replies, and what they established. A message waits in an inbox until it is answered."""

from typing import Any

from ledger.errors import Refused
from ledger.format.events import Event
from projections.catalog import Rule
from projections.rules import entries, project, sessions
from projections.state.state import Record, State

PARTS = ("message", "reply", "finding")


def _find(state: State, event: Event, *kinds: str) -> Record:
    target = entries.find(state, event.refs["target"], *kinds)
    if "imported" in event.refs and "importer" not in target:
        raise Refused("What is imported can join only an imported thread.")
    return target


def _join(state: State, event: Event, thread: str, **fields: Any) -> None:
    entries.create(state, event, None, thread=thread, news=False, **fields)
    state.add(f"thread/{thread}", event.id)
    state.touch(f"thread/{thread}")


def _check_message(state: State, event: Event) -> None:
    if "target" in event.refs:
        _find(state, event, *PARTS)
    for claim in event.refs.get("claims", ()):
        entries.find(state, claim, "claim")


def _apply_message(state: State, event: Event) -> None:
    refs = event.refs
    thread = state[refs["target"]]["thread"] if "target" in refs else event.id
    to = refs.get("to", project.ANYONE)
    _join(state, event, thread, to=to, session=sessions.key_of(event))
    for claim in refs.get("claims", ()):
        entries.show_in(state, claim, f"thread/{thread}")
    if "imported" not in refs:
        state.add(f"inbox/{to}", event.id)
        state.add(f"unanswered/{thread}", event.id)


def _check_reply(state: State, event: Event) -> None:
    _find(state, event, "message")


def _apply_reply(state: State, event: Event) -> None:
    message = state[event.refs["target"]]
    _join(state, event, message["thread"])
    state.add(f"history/{message['id']}", event.id)
    if "imported" in event.refs:
        return
    # Anyone may add a reply. Only the addressee's answers the message, or the sender's, who may no longer need one.
    if message["to"] in (event.actor, project.ANYONE) or message["author"] == event.actor:
        state.remove(f"inbox/{message['to']}", message["id"])
        state.remove(f"unanswered/{message['thread']}", message["id"])
    # Whoever has had a part in the exchange hears of the reply, so that a follow-up is not lost.
    parties = dict.fromkeys(
        [*message.get("repliers", ()), *([] if message["to"] == project.ANYONE else [message["to"]])]
    )
    told = [party for party in parties if party not in (event.actor, message["author"])]
    if message["session"] != sessions.key_of(event):
        told.append(message["author"])
    for party in told:
        state.add(f"replies/{party}", event.id)
    if event.actor not in message.get("repliers", ()):
        state.update(message["id"], repliers=[*message.get("repliers", ()), event.actor])


def _check_finding(state: State, event: Event) -> None:
    _find(state, event, *PARTS)


def _apply_finding(state: State, event: Event) -> None:
    _join(state, event, state[event.refs["target"]]["thread"])


RULES = {
    "message": Rule(_apply_message, _check_message),
    "reply": Rule(_apply_reply, _check_reply),
    "finding": Rule(_apply_finding, _check_finding),
}
