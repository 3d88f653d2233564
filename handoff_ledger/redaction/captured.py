"""What a redaction does about captures, whose text is in files beside the ledger."""

from collections.abc import Iterator, Mapping
from functools import partial

from handoff_ledger.capture.texts import PrivateTexts
from handoff_ledger.redaction import scrubbing
from handoff_ledger.redaction.outputs import Step
from handoff_ledger.redaction.text_match import TextMatcher
from ledger.disk import remove_file
from ledger.format.events import Event
from ledger.store.database import Store
from projections.bodies import Body
from projections.views.wording import CAPTURED_AS

_DISTINCTIVE = 40
"""A shorter prompt, such as "commit and push", recurs in sessions that have nothing to do with each other."""


def prose_in(text: Body) -> list[str]:
    """The prompts and messages that are worth looking for in other events."""
    said = (turn.optional(name) for turn in text.parts("turns") for name in ("prompt", "message"))
    return [words for words in said if len(words) >= _DISTINCTIVE]


def is_made_from(other: Event, capture: Event) -> bool:
    """Whether `other` records one of the capture's turns too, or is an automatic handoff that may quote them."""
    if other.type == "capture":
        own, its = _turns(capture), _turns(other)
        return other.refs.get("transcript") == capture.refs.get("transcript") and not own.isdisjoint(its)
    if other.type != "seam" or not other.refs.get("automatic"):
        return False
    # Where a host tells a shell no session id, the handoff may be in the session that the agent's own entries opened.
    key, stopped = capture.refs.get("session"), Body.of(other).optional("stopped")
    return f"{other.actor}/{other.session}" == key or stopped.endswith(f"{CAPTURED_AS} {key}")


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
