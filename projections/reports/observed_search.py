"""What the index of captured text holds. Each turn is an entry, whose id is its capture's and its place there."""

import re

from ledger.format.events import Event
from projections.bodies import Body
from projections.ranking.index import Passage
from projections.views.captures import ObservedTurn, Texts

_OWN_COMMAND = r"(^|[;&|]\s*)handoff "
"""Such a line repeats an entry that is already in the ledger, or an earlier search for the same words."""


def turns_in(texts: Texts, capture: Event) -> list[Passage]:
    session = capture.refs.get("session")
    if capture.type != "capture" or not isinstance(session, str):
        return []
    passages = []
    for place, facts in enumerate(Body.of(capture).parts("turns")):
        turn = ObservedTurn(capture, "", facts, texts)
        commands = (command.optional("line") for command in turn.text.parts("commands"))
        parts = [turn.text.optional("prompt"), turn.text.optional("message")]
        parts += [line for line in commands if not re.search(_OWN_COMMAND, line)]
        parts += [file.optional("path") for file in turn.files]
        text = " · ".join(dict.fromkeys(filter(None, parts)))
        passages.append(Passage(f"{capture.id}/{place}", text, "", [], session.partition("/")[0], turn.time, session))
    return passages
