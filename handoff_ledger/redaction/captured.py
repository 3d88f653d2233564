"""What a redaction does about captures, whose text is in files beside the ledger."""

from collections.abc import Iterator, Mapping
from functools import partial

from handoff_ledger.capture.texts import PrivateTexts
from handoff_ledger.redaction import scrubbing
from handoff_ledger.redaction.outputs import Step
from handoff_ledger.redaction.text_match import TextMatcher
from handoff_ledger.transcripts.prompts import goal
from ledger.disk import remove_file
from ledger.format.events import Event
from ledger.store.database import Store
from projections.bodies import Body

_DISTINCTIVE = 40
"""A shorter prompt, such as "commit and push", recurs in sessions that have nothing to do with each other."""


def prose_in(text: Body) -> list[str]:
    """The prompts and messages that are worth looking for in other events."""
    said = (turn.optional(name) for turn in text.parts("turns") for name in ("prompt", "message"))
    return [words for words in said if len(words) >= _DISTINCTIVE]


def is_made_from(other: Event, capture: Event, text: Body) -> bool:
    """Whether `other` records one of the capture's turns too, or is an automatic handoff that may quote them."""
    if other.type == "capture":
        own, its = _turns(capture), _turns(other)
        return other.refs.get("transcript") == capture.refs.get("transcript") and not own.isdisjoint(its)
    agent, _, session = str(capture.refs.get("session")).partition("/")
    if other.type != "seam" or not other.refs.get("automatic") or other.actor != agent:
        return False
    # Where a host tells a shell no session id, the handoff may be in the session that the agent's own entries opened.
    goals = TextMatcher(goal([turn.optional("prompt")]) for turn in text.parts("turns"))
    return other.session == session or goals.in_text(Body.of(other).optional("goal"))


def _turns(capture: Event) -> set[int | None]:
    return {turn.number("start") for turn in Body.of(capture).parts("turns")}


def text_steps(store: Store, texts: PrivateTexts, erased: Mapping[str, str], matcher: TextMatcher) -> Iterator[Step]:
    """Remove the texts of erased captures, and those that hold the text and belong to no capture here.

    An interrupted write leaves such a file, and so does another copy of the ledger on this machine.
    """
    files = scrubbing.files_under(texts.folder)
    owners = {texts.file_of(one): one.id for one in store.select("WHERE type = 'capture'")} if files else {}
    for file in files:
        if owners[file] in erased if file in owners else scrubbing.holds(file, matcher):
            yield file, partial(remove_file, file)
