"""Records turns that a test spells out, for tests of what is built on captures. The readers have real samples."""

from hashlib import sha256

from handoff_ledger.capture.record import drafts, furthest, new_turns, sign, withhold_lines
from handoff_ledger.transcripts.turns import Transcript


class Told(Transcript):
    def __init__(self, root, host, session, turns, subagent=""):
        super().__init__(root / f"{session}.jsonl", session, identity=subagent, folder=str(root), subagent=subagent)
        self.host, self.given = host, turns

    def turns(self, start=0):
        self.position = self.given[-1].end
        return (turn for turn in self.given if turn.start >= start)

    def digest(self, start, end):
        return sha256(repr([turn for turn in self.given if start <= turn.start < end]).encode()).hexdigest()


def capture(work, key, *turns, subagent="", is_past=False):
    """Capture `turns` as the session `key`, such as "codex/s1". Give all of its turns so far each time."""
    host, _, session = key.partition("/")
    transcript = Told(work.root, host, session, turns, subagent)
    with work._writing() as transaction:
        reached, root = furthest(transaction.state, transcript), str(work.root)
        ready = list(
            drafts(transcript, new_turns(transcript, reached), reached, agent=host, roots=[root], is_past=is_past)
        )
        withhold_lines(ready, root)
        return [recorded for draft in ready if (recorded := sign(transaction, draft))]
