"""What agents write to each other: threads and briefs.

A thread is a message, its replies, and what they established. A message waits in an inbox until it is answered.
A brief cites claims as its facts, so that it shows when one has since been contradicted.
"""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, handshake_layout, project, sessions
from projections.rules.entry_records import CLAIMS, MESSAGES, POSTS, Brief, Claim, Entry, Message, Post
from projections.state.state import State

UNANSWERED = "unanswered"


def _require_joinable(target: Entry, event: Event) -> None:
    if "imported" in event.refs and "importer" not in target:
        raise Refused("What is imported can join only an imported thread.")


def _thread_of(state: State, event: Event) -> str:
    return POSTS.of(state, event.refs["target"])["thread"] if "target" in event.refs else event.id


def _add_post(state: State, post: Post) -> None:
    entries.create(state, post, news=False)
    state.add(f"thread/{post['thread']}", post["id"])
    state.touch(f"thread/{post['thread']}")


def _check_post(state: State, event: Event) -> None:
    if "target" in event.refs:
        _require_joinable(POSTS.find(state, event.refs["target"]), event)
    for claim in event.refs.get("claims", ()):
        CLAIMS.find(state, claim)


def _apply_message(state: State, event: Event) -> None:
    refs, thread, session = event.refs, _thread_of(state, event), sessions.key_of(event)
    to = refs.get("to", project.ANYONE)
    message: Message = {**entries.new_entry(event, "message"), "thread": thread, "to": to, "session": session}
    _add_post(state, message)
    for claim in refs.get("claims", ()):
        entries.show_in(state, claim, f"thread/{thread}")
    if "imported" not in refs:
        state.add(f"inbox/{to}", event.id)
        state.add(f"unanswered/{thread}", event.id)
        handshake_layout.set_counted(state, UNANSWERED, event.id, True)


def _check_reply(state: State, event: Event) -> None:
    _require_joinable(MESSAGES.find(state, event.refs["target"]), event)


def _apply_reply(state: State, event: Event) -> None:
    message = MESSAGES.of(state, event.refs["target"])
    _add_post(state, {**entries.new_entry(event, "reply"), "thread": message["thread"]})
    state.append(f"history/{message['id']}", event.id)
    if "imported" in event.refs:
        return
    # Anyone may add a reply. Only the addressee's answers the message, or the sender's, who may no longer need one.
    if message["to"] in (event.actor, project.ANYONE) or message["author"] == event.actor:
        state.remove(f"inbox/{message['to']}", message["id"])
        state.remove(f"unanswered/{message['thread']}", message["id"])
        handshake_layout.set_counted(state, UNANSWERED, message["id"], False)
    # Whoever has had a part in the exchange hears of the reply, so that a follow-up is not lost.
    repliers = message.get("repliers", [])
    parties = dict.fromkeys(repliers if message["to"] == project.ANYONE else [*repliers, message["to"]])
    told = [party for party in parties if party not in (event.actor, message["author"])]
    if message["session"] != sessions.key_of(event):
        told += filter(None, [message["author"]])
    for party in told:
        state.add(f"replies/{party}", event.id)
    if event.actor not in repliers:
        MESSAGES.put(state, message["id"], message | {"repliers": [*repliers, event.actor]})


def _apply_finding(state: State, event: Event) -> None:
    _add_post(state, {**entries.new_entry(event, "finding"), "thread": _thread_of(state, event)})


def require_verified(claim: Claim) -> None:
    """Refuse a claim that is not verified. Replay does not call this: another machine may see the claim otherwise."""
    short, word = claim["id"][:8], entries.state_word(claim)
    on_a_files_word = (
        claim.get("importer", OPERATOR) != OPERATOR and claim["level"] != "confirmed" and not claim.get("check")
    )
    if word in ("verified", "confirmed") and not on_a_files_word and not claim.get("shaky"):
        return
    if word in ("verified", "confirmed"):
        word = "resting on a claim in doubt" if claim.get("shaky") else "verified only on an imported file's word"
    remedy = f'handoff confirm {short} --run "COMMAND", or give it as a --recommend'
    raise Refused(f"Verified Facts takes only verified or confirmed claims, and {short} is {word}.", remedy)


def _check_brief(state: State, event: Event) -> None:
    for fact in event.refs.get("facts", ()):
        CLAIMS.find(state, fact)


def _apply_brief(state: State, event: Event) -> None:
    brief: Brief = {**entries.new_entry(event, "brief"), "to": event.refs.get("to")}
    entries.create(state, brief)
    state.touch(f"brief/{event.id}")
    if "to" in event.refs and "imported" not in event.refs:
        state.add(f"briefs/{event.refs['to']}", event.id)
    for fact in event.refs.get("facts", ()):
        entries.show_in(state, fact, f"brief/{event.id}")


RULES = {
    "message": Rule(_apply_message, _check_post),
    "reply": Rule(_apply_reply, _check_reply),
    "finding": Rule(_apply_finding, _check_post),
    "brief": Rule(_apply_brief, _check_brief),
}
