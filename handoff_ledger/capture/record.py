"""Records the turns of a transcript that the ledger does not have yet.

`drafts` does the slow part, which is reading, masking and hashing, and needs no lock. `sign` makes events of them.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from handoff_ledger.capture.facts import facts_of, text_of
from handoff_ledger.capture.places import unpublished
from handoff_ledger.capture.texts import PrivateTexts, seal
from handoff_ledger.evidence.secrets import masked
from handoff_ledger.names import session_id
from handoff_ledger.results import Json, Recorded
from handoff_ledger.transaction import Transaction
from handoff_ledger.transcripts.turns import Transcript, Turn
from ledger.format.events import MACHINE, MAX_ATTACHMENT_BYTES, MAX_BODY_BYTES, Event
from projections.rules.captures import FURTHEST, path_sum
from projections.state.state import State

# An event is closed once it is over an eighth of a limit, so with one more turn of three quarters it still fits.
_FULL_FACTS, _MOST_FACTS = MAX_BODY_BYTES // 8, MAX_BODY_BYTES * 3 // 4
_FULL_TEXT, _MOST_TEXT = MAX_ATTACHMENT_BYTES // 64, MAX_ATTACHMENT_BYTES // 4


class Draft(NamedTuple):
    """A capture that is ready to be signed. `size` is roughly how many bytes it holds."""

    body: Json
    refs: Json
    text: bytes
    size: int


def transcript_id(transcript: Transcript) -> str:
    named = f"{transcript.host}\n{transcript.session}\n{transcript.identity}"
    return sha256(named.encode(errors="replace")).hexdigest()[:16]


def furthest(state: State, transcript: Transcript) -> Event | None:
    found = FURTHEST.get(state, transcript_id(transcript))
    return state.event(found) if found else None


def new_turns(transcript: Transcript, reached: Event | None) -> Iterator[Turn]:
    """Yield the turns after the capture `reached`, and its last one again if that has grown."""
    return (turn for turn in transcript.turns(reached.refs["last_start"] if reached else 0) if is_new(turn, reached))


def is_new(turn: Turn, reached: Event | None) -> bool:
    if reached is None:
        return True
    # To record a redacted turn again, because it has grown, would bring back what was erased.
    return bool(turn.end > reached.refs["last_end"] and (reached.body or turn.start > reached.refs["last_start"]))


def drafts(
    transcript: Transcript,
    turns: Iterable[Turn],
    reached: Event | None,
    *,
    agent: str,
    roots: Sequence[str],
    is_past: bool,
) -> Iterator[Draft]:
    """Prepare `turns`, several to a capture. `roots` are the folders whose files belong to the project."""
    session = reached.refs["session"] if reached else f"{agent}/{session_id(transcript.session)}"
    hashed = reached.refs["end"] if reached else 0
    for facts, texts, size, is_last in _batches(turns, roots):
        digest, text = seal({"path": masked(str(transcript.path.absolute())), "turns": texts})
        start, end = min(hashed, facts[0]["start"]), transcript.position if is_last else facts[-1]["end"]
        refs = {
            "session": session,
            "transcript": transcript_id(transcript),
            "start": start,
            "end": end,
            "last_start": facts[-1]["start"],
            "last_end": facts[-1]["end"],
            "sha256": transcript.digest(start, end),
            "text": digest,
            "files": [*dict.fromkeys(path_sum(file["path"]) for turn in facts for file in turn["files"])],
            "past": is_past or None,
        }
        body = {
            "host": transcript.host,
            "subagent": masked(transcript.subagent)[:200] or None,
            "skipped": (is_last and transcript.skipped) or None,
            "turns": facts,
        }
        hashed = end
        yield Draft(body, refs, text, size)


def withhold_lines(ready: Iterable[Draft], root: str) -> None:
    """Drop the checksums of lines that git will never publish. With one, a guess at a password could be tested."""
    files = [file for draft in ready for turn in draft.body["turns"] for file in turn["files"] if file["lines"]]
    hidden = unpublished({file["path"] for file in files}, root)
    for file in files:
        if file["path"] in hidden:
            file["lines"] = []


def sign(transaction: Transaction, draft: Draft) -> Recorded | None:
    """Record a draft that has been through `withhold_lines`, unless another process got there first."""
    found = FURTHEST.get(transaction.state, draft.refs["transcript"])
    if found and draft.refs["last_end"] <= transaction.state.event(found).refs["last_end"]:
        return None
    texts = PrivateTexts(transaction.writer.home, transaction.writer.store)
    texts.keep(draft.refs["text"], draft.text)
    attachments = [draft.text] if texts.are_shared else []
    return transaction.record(MACHINE, "capture", draft.body, draft.refs, attachments=attachments)


def _batches(turns: Iterable[Turn], roots: Sequence[str]) -> Iterator[tuple[list[Json], list[Json], int, bool]]:
    """Group the turns' facts and texts for one event each. Gives their size too, and whether they are the last."""
    facts: list[Json] = []
    texts: list[Json] = []
    facts_size = text_size = 0
    for turn in turns:
        if facts_size > _FULL_FACTS or text_size > _FULL_TEXT:
            yield facts, texts, facts_size + text_size, False
            facts, texts, facts_size, text_size = [], [], 0, 0
        found = facts_of(turn, roots)
        facts_size += _append_within(facts, found, _MOST_FACTS, cuts_text=False)
        text_size += _append_within(texts, text_of(turn, found), _MOST_TEXT, cuts_text=True)
    if facts:
        yield facts, texts, facts_size + text_size, True


def _append_within(batch: list[Json], value: Json, limit: int, *, cuts_text: bool) -> int:
    """Append `value`, with its longest lists and texts cut until it takes at most `limit` bytes. Returns its size."""
    longest = limit
    while (size := len(orjson.dumps(value))) > limit and longest > 1:
        longest //= 2
        value = _cut(value, longest, cuts_text)
    batch.append(value)
    return size


def _cut(value: Any, longest: int, cuts_text: bool) -> Any:
    if isinstance(value, dict):
        return {name: _cut(item, longest, cuts_text) for name, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, longest, cuts_text) for item in value[:longest]]
    # Of the facts, a time or a hash must stay whole, and so must a path that a file system could have.
    most = longest if cuts_text else max(longest, 4096)
    return f"{value[:most]}…" if isinstance(value, str) and len(value) > most else value
