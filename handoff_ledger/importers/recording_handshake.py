"""Recording the entries of a handshake."""

from dataclasses import replace
from typing import TYPE_CHECKING

from handoff_ledger.importers.found import FoundClaim, FoundContradiction, FoundDecision, FoundFile
from handoff_ledger.importers.recording_values import NOT_STATED, agent_name
from handoff_ledger.results import Json
from ledger.format.events import OPERATOR
from projections.rules import handshake_layout

if TYPE_CHECKING:
    from handoff_ledger.importers.recording import FileRecorder

_SECTION_TITLES = {shelf: title for title, names in handshake_layout.SECTIONS.items() for shelf in names}


def record_handshake(into: "FileRecorder", file: FoundFile) -> None:
    if file.project and file.project.about:
        into.add("claim", file.project, {"text": file.project.about}, {"section": "protocol"})
    for agent in file.agents:
        if (name := agent_name(agent.name)) and name != OPERATOR:
            body = {"role": agent.role, "engine": agent.engine}
            into.add("agent", replace(agent, date=agent.last_active), body, {"name": name}, key=name)
    for order in file.orders:
        into.add("order", order, {"text": order.text})
    claims = [_claim(into, claim) for claim in file.claims]
    for decision in file.decisions:
        record_decision(into, decision)
    for contradiction in file.contradictions:
        _contradiction(into, contradiction, claims)
    disputed = {one.claim_index for one in file.contradictions if not one.resolution}
    for index, claim in enumerate(file.claims):
        if claim.state == "contradicted" and index not in disputed and not claim.origin:
            mark = FoundContradiction(line=claim.line, claim_text=claim.text, evidence=None, claim_index=index)
            _contradiction(into, mark, claims)
    for gap in file.gaps:
        into.add("gap", gap, {"text": gap.text, "source": gap.recover_from or NOT_STATED})


def record_decision(into: "FileRecorder", found: FoundDecision) -> None:
    rejected = [{"alternative": option.option, "why": option.why} for option in found.rejected]
    body = {"text": found.text, "because": found.because or NOT_STATED, "rejected": rejected}
    state = None if found.state in ("reported", "contradicted") else found.state
    into.add("decision", found, {**body, "witnesses": found.witnesses}, state=state)


def _claim(into: "FileRecorder", claim: FoundClaim) -> str | None:
    text = f"{claim.heading}: {claim.text}" if claim.heading else claim.text
    refs = {"section": None if claim.section == "own" else claim.section, "proof": claim.evidence and "typed"}
    body = {"text": text, "evidence": claim.evidence}
    return into.add("claim", claim, body, refs, None if claim.state == "contradicted" else claim.state)


def _contradiction(into: "FileRecorder", found: FoundContradiction, claims: list[str | None]) -> None:
    target = None if found.claim_index is None else claims[found.claim_index]
    target = target or into.labels.get(f"origin/{found.claim_origin}")
    body = {"text": found.evidence or "no counter-evidence is stated", "claim": found.claim_text or None}
    body["evidence"] = found.support
    refs: Json = {"target": target, "proof": found.support and "typed"}
    if target is None:
        body["section"] = found.claim_section and _SECTION_TITLES.get(found.claim_section)
        refs["against"] = agent_name(found.claim_author)
    contradiction = into.add("contradiction", found, body, refs)
    if found.resolution and (contradiction or not into.transaction):
        into.add("resolution", found.resolution, {"note": found.resolution.text or None}, {"target": contradiction})
