"""What `resume` tells a reader of threads: the messages that it has not answered, and new briefs and replies."""

from collections.abc import Iterator

from projections.reports.budget import Item, Part
from projections.reports.reading import LOOKED_AT, Reading
from projections.rules import project, reads
from projections.rules.entry_records import ENTRIES, MESSAGES
from projections.text import clip, day
from projections.views.wording import INSTRUCTIONS, reply_command

_NEWEST = 20


def awaiting(reading: Reading) -> Iterator[Part]:
    state, reader = reading.state, reading.reader

    def message(message_id: str, words: int) -> Item:
        entry, body, refs = MESSAGES.of(state, message_id), state.body(message_id), state.event(message_id).refs
        text = (
            f"- {message_id[:8]} [{entry['author']} | {day(entry['date'])} | unanswered] {clip(body.text(), 2 * words)}"
        )
        if template := refs.get("template"):
            named = [claim[:8] for claim in refs.get("claims", ())] + body.texts("notes")
            text += f"\n  {INSTRUCTIONS[template]} {clip(', '.join(named), words)}\n "
        return Item(f"{text} → {reply_command(message_id, template)}", message_id)

    def reply(reply_id: str, words: int) -> Item:
        entry, answered = ENTRIES.of(state, reply_id), state.event(reply_id).refs["target"]
        text = clip(state.body(reply_id).text(), words)
        whose = "your " * (ENTRIES.of(state, answered)["author"] == reader)
        return Item(
            f"- {reply_id[:8]} [{entry['author']} | {day(entry['date'])} | to {whose}{answered[:8]}] {text}", reply_id
        )

    direct = state.newest(f"inbox/{reader}", LOOKED_AT)
    recent = state.newest(f"inbox/{project.ANYONE}", LOOKED_AT)
    keys = direct + [key for key in recent if not reading.is_own(MESSAGES.of(state, key)["session"])]
    total = len(keys) + state.count(f"inbox/{reader}") - len(direct)
    yield Part(
        "messages", "Messages for you", keys, message, fetch="handoff log --type message", total=total, urgent=True
    )
    if reader is None:
        return

    def unseen(*lists: str) -> list[str]:
        """Return what the reader has not been shown, which includes what an earlier, small budget left out."""
        listed = (key for name in lists for key in state.newest(name, _NEWEST))
        return [key for key in listed if not reads.was_told(state, key, reader)]

    briefs = unseen(f"briefs/{reader}", f"briefs/{project.ANYONE}")
    briefs = [key for key in briefs if ENTRIES.of(state, key)["author"] != reader]
    yield Part("briefs", "Briefs for you", briefs, reading.line, fetch="handoff log --type brief")
    yield Part(
        "replies", "Replies in your threads", unseen(f"replies/{reader}"), reply, fetch="handoff log --type reply"
    )
