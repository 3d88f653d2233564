"""The two lines under the handshake's title: what is active, and what waits.

They count the lists that `audit` reads. What depends on the clock or the working tree is left to `audit` itself.
"""

from projections.rules import entries, handshake_layout, project, tasks, threads
from projections.state.state import State
from projections.text import plural

_MOST = 100
"""Counting stops here, so that a write costs the same on any ledger."""


def summary(state: State) -> list[str]:
    def shelved(shelf: str, noun: str, rest: str = "") -> str:
        count = handshake_layout.count(state, shelf)
        return f"{plural(count, noun)}{rest}" if count else ""

    def listed(name: str, noun: str, rest: str = "") -> str:
        count = state.count(name, most=_MOST)
        return f"{'at least ' * (count == _MOST)}{plural(count, noun)}{rest}" if count else ""

    active = [
        shelved("under-way", "next step"),
        listed(tasks.with_status(tasks.IN_PROGRESS), "task", " in progress"),
    ]
    waiting = [
        shelved("contradictions", "open contradiction"),
        listed(threads.UNANSWERED, "unanswered message"),
        listed(tasks.with_status(tasks.STUCK), "stuck task"),
        shelved("awaiting", "handoff", " not yet taken"),
        listed(entries.FAILED, "failed check"),
        listed(project.NOT_ADMITTED, "machine", " to admit"),
        shelved("gaps", "gap"),
        shelved("unconfirmed-orders", "imported order", " to confirm"),
    ]
    told = ", ".join(filter(None, waiting))
    rest = "lists these and the rest, with who must act" if told else "also checks files, dates and sessions"
    return [
        f"**Active:** {', '.join(filter(None, active)) or 'nothing'}.  ",
        f"**Waiting:** {told or 'nothing counted here'}. `handoff audit` {rest}.",
    ]
