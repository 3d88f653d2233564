"""Records the turns of a transcript that the ledger does not have yet."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256

from handoff_ledger.capture.facts import facts_of, masked, text_of
from handoff_ledger.capture.texts import PrivateTexts, seal
from handoff_ledger.names import session_id
from handoff_ledger.results import Recorded
from handoff_ledger.transaction import Transaction
from handoff_ledger.transcripts.turns import MOST_STEPS, Transcript, Turn
from ledger.format.events import MACHINE, Event
from projections.rules.captures import FURTHEST, path_sum
from projections.state.state import State


def transcript_id(transcript: Transcript) -> str:
    named = f"{transcript.host}\n{transcript.session}\n{transcript.identity}"
    return sha256(named.encode(errors="replace")).hexdigest()[:16]


def furthest(state: State, transcript: Transcript) -> Event | None:
    found = FURTHEST.get(state, transcript_id(transcript))
    return state.event(found) if found else None


def new_turns(transcript: Transcript, reached: Event | None) -> Iterator[Turn]:
    """Yield the turns after the capture `reached`, and its last one again if that has grown."""
    start, end = (reached.refs["last_start"], reached.refs["last_end"]) if reached else (0, 0)
    return (turn for turn in transcript.turns(start) if turn.end > end)


def record(
    transaction: Transaction,
    transcript: Transcript,
    turns: Iterable[Turn],
    *,
    agent: str,
    roots: Sequence[str],
    is_past: bool,
) -> list[Recorded]:
    """Sign `turns`, several to an event. `roots` are the folders whose files belong to the project."""
    texts, recorded = PrivateTexts(transaction.writer.home, transaction.writer.store), []
    for batch, is_last in _batches(turns):
        reached = furthest(transaction.state, transcript)
        if reached and batch[-1].end <= reached.refs["last_end"]:
            continue  # another process got there first
        facts = [facts_of(turn, roots) for turn in batch]
        digest, data = seal({"path": masked(str(transcript.path)), "turns": [text_of(turn) for turn in batch]})
        start = min(reached.refs["end"], batch[0].start) if reached else 0
        end = transcript.position if is_last else batch[-1].end
        refs = {
            "session": reached.refs["session"] if reached else f"{agent}/{session_id(transcript.session)}",
            "transcript": transcript_id(transcript),
            "start": start,
            "end": end,
            "last_start": batch[-1].start,
            "last_end": batch[-1].end,
            "sha256": transcript.digest(start, end),
            "text": digest,
            "files": [*dict.fromkeys(path_sum(file["path"]) for turn in facts for file in turn["files"])],
            "past": is_past or None,
        }
        body = {
            "host": transcript.host,
            "subagent": masked(transcript.subagent) or None,
            "skipped": (is_last and transcript.skipped) or None,
            "turns": facts,
        }
        texts.keep(digest, data)
        recorded.append(transaction.record(MACHINE, "capture", body, refs))
    return recorded


def _batches(turns: Iterable[Turn]) -> Iterator[tuple[list[Turn], bool]]:
    """Group turns for one event each, and say which group is the last."""
    batch: list[Turn] = []
    size = 0
    for turn in turns:
        if batch and size + len(turn.steps) > MOST_STEPS:
            yield batch, False
            batch, size = [], 0
        batch.append(turn)
        size += len(turn.steps) + 4
    if batch:
        yield batch, True
