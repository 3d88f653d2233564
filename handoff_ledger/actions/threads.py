"""Messages between agents, their replies and findings, and briefs."""

from collections.abc import Sequence
from typing import Literal

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.names import fold_name
from handoff_ledger.results import Id, Recorded, one_or_more
from handoff_ledger.roster import unknown_name
from ledger.errors import Refused
from projections.rules.entry_records import CLAIMS, MESSAGES, POSTS
from projections.rules.threads import require_verified

Texts = str | Sequence[str]


class ThreadActions(WorkspaceCore):
    def message(
        self,
        text: str,
        *,
        to: str = "anyone",
        title: str | None = None,
        thread: Id | None = None,
        template: Literal["research", "verify"] | None = None,
        notes: Texts = (),
        claims: Id | Sequence[Id] = (),
    ) -> Recorded:
        """Open a thread, or add to one. The message is in its addressee's `resume` until it is answered.

        `notes` makes it a research request, and `claims` a verify request.
        """
        implied = "research" if notes else "verify" if claims else None
        if (template or implied) != implied or (notes and claims):
            remedy = "give --note NAME for a research request, or --claim ID for a verify request"
            raise Refused("A request names either notes to research or claims to verify.", remedy)
        reader = fold_name(to, also="anyone")
        with self._writing() as transaction:
            recorded = self._record(
                "message",
                {"text": text, "title": title, "notes": one_or_more(notes)},
                {"to": reader, "template": implied},
                ids={"target": thread, "claims": one_or_more(claims)},
            )
            if unknown := unknown_name(transaction.state, reader, self.agent):
                recorded.warnings.append(f"{unknown} If you meant one of them, send it again.")
            return recorded

    def reply(self, target: Id, text: str, *, gaps: Texts = (), suggested: Texts = (), repairs: Texts = ()) -> Recorded:
        """Answer a message. For a research request, `gaps` is what was observed, and the other two what is proposed."""
        body = {
            "text": text,
            "gaps": one_or_more(gaps),
            "suggested": one_or_more(suggested),
            "repairs": one_or_more(repairs),
        }
        with self._writing() as transaction:
            state = transaction.state
            part = state.event(self._resolve(state, target))
            message = part.refs["target"] if part.type == "reply" and POSTS.get(state, part.id) else part.id
            asked = MESSAGES.get(state, message)
            was_waiting = asked and state.has(f"inbox/{asked['to']}", message)
            recorded = self._record("reply", body, {"target": message})
            own = (self._actor, f"{self._actor}/{recorded.session}")
            if asked and was_waiting and (asked["author"], asked["session"]) == own:
                again = f'handoff message "…" --thread {message[:8]} --to {asked["to"]}'
                recorded.warnings.append(
                    f"Replying to your own message closes it. If you still need an answer: {again}"
                )
            return recorded

    def finding(self, target: Id, text: str) -> Recorded:
        """Add to a thread's Joint Findings. `target` is any part of the thread."""
        return self._record("finding", {"text": text}, ids={"target": target})

    def brief(
        self,
        objective: str,
        *,
        title: str | None = None,
        to: str | None = None,
        facts: Id | Sequence[Id] = (),
        constraints: Texts = (),
        recommendations: Texts = (),
        evidence: Texts = (),
        next_decision: str | None = None,
    ) -> Recorded:
        """Write the longer story that a seam would lose. Each of `facts` is a claim that is verified or confirmed."""
        body = {"text": objective, "title": title, "next_decision": next_decision, "exhibits": one_or_more(evidence)}
        body |= {"constraints": one_or_more(constraints), "recommendations": one_or_more(recommendations)}
        with self._writing() as transaction:
            state = transaction.state
            cited = list(dict.fromkeys(self._resolve(state, fact) for fact in one_or_more(facts)))
            for fact in cited:
                require_verified(CLAIMS.find(state, fact))
            reader = to and fold_name(to, also="anyone")
            recorded = self._record("brief", body, {"to": reader, "facts": cited})
            if unknown := unknown_name(state, reader, self.agent):
                recorded.warnings.append(f"{unknown} If you meant one of them, write it again.")
            return recorded
