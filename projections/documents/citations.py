"""Lists in a document other than the handshake: of an agent's texts, and of claims as they stand now."""

from projections.documents.markdown import inline
from projections.documents.page import Line, Page
from projections.state.state import State
from projections.views import wording


def add_bullets(page: Page, heading: str, texts: list[str], source: str) -> None:
    if texts:
        page.heading(heading)
        page.extend((f"- {inline(text)}" for text in texts), source)


def cited_claim(state: State, claim_id: str) -> Line:
    """The rule that cites it calls `entries.show_in`, so that the document follows the claim's state."""
    claim = state[claim_id]
    doubts = {"its pinned file has changed": claim.get("changed"), "it rests on a claim in doubt": claim.get("shaky")}
    flags = "".join(f" ⚠ {doubt}" for doubt, holds in doubts.items() if holds)
    return f"- {inline(state.body(claim_id).text())} {wording.attribution(claim)}{flags}", claim_id
