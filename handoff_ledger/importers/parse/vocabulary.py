"""The words by which headings, labels and values are known. A new spelling or language is one more phrase here."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TypeVar

from handoff_ledger.importers.found import State, Status

Role = TypeVar("Role", bound=str)

VOCABULARY = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))

FAINT, LIKELY, SURE = 1, 2, 3
_WEIGHTS = {"faint": FAINT, "likely": LIKELY, "sure": SURE}
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_REMARK = re.compile(r"[(（:：—–]| --? ")


def words(text: str) -> str:
    """Only the words of a text, in lower case: what stays the same across `§`, emoji, emphasis and punctuation."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def meaning(title: str, phrases: Mapping[str, Role]) -> Role | None:
    """The role of a heading or label, which may be numbered and may end in a remark: `2. Next steps (Monday)`."""
    title = title[:200]
    head = re.split(r"[(:—–]| - |(?i: as of )", title)[0]
    return phrases.get(re.sub(r"^(?:\d+ )+", "", words(head))) or phrases.get(words(title))


def opening_meaning(title: str, phrases: Mapping[str, Role], at_least: int = 2) -> Role | None:
    """As `meaning`, but more words may follow: `Next steps for Codex`. One word alone is seldom enough to go by."""
    opening = words(title[:200]).split()[:6]
    starts = (" ".join(opening[:count]) for count in range(len(opening), at_least - 1, -1))
    return meaning(title, phrases) or next((phrases[start] for start in starts if start in phrases), None)


def name(text: str) -> str | None:
    """An agent's or person's name without the marks around it, or None where it only says that nobody knows."""
    bare = " ".join(text.strip(" \t\n*_`[]@\"'“”.:").lower().split())
    return None if is_nothing(bare) or words(bare) in ("unknown", "unattributed") else bare


def names(text: str) -> tuple[str, ...]:
    listed = (name(part) for part in re.split(r"(?i)[,;&\n]|\sand\s", text))
    return tuple(dict.fromkeys(one for one in listed if one))


def is_nothing(text: str) -> bool:
    """True of what people put in an empty section or field."""
    return len(text) < 40 and words(text) in _NOTHING


def _phrases(roles: Mapping[Role, str]) -> dict[str, Role]:
    return {words(phrase): role for role, listed in roles.items() for phrase in listed.split(",")}


_NOTHING = {"", "none", "none yet", "none so far", "none open", "nothing", "nothing yet", "empty", "n a", "null", "tbd"}

HANDSHAKE_SECTIONS = _phrases(
    {
        "protocol": "handshake protocol",
        "primer": "lx primer, primer",
        "roster": "ship state, roster",
        "manifold": "active manifold, manifold",
        "orders": "standing orders, standing order",
        "decisions": "reasoning archive",
        "contradictions": "contradiction log, contradictions",
        "gaps": "recovery gaps, recovery gap",
        "genesis": "genesis record, genesis",
        "manifest": "file manifest, manifest",
    }
)
DECISION_LABELS = _phrases(
    {
        "decision": "decision",
        "because": "because, reason, why, rationale",
        "rejected": "rejected",
        "witness": "witness, witnesses, witnessed by",
        "date": "date",
    }
)
ROSTER_COLUMNS = _phrases(
    {
        "name": "agent, agents, name, who",
        "role": "role, roles, job",
        "engine": "engine, model, host, tool",
        "last_active": "last active, last activity, last seen",
    }
)
HANDOFF_SECTIONS = _phrases(
    {
        "goal": "goal, goals, session goal, objective",
        "state": "current state, state, current seam, current status",
        "next": "next step, next steps, next, what's next, what's left",
        "done": "done, completed, what was done, what got done, what was built",
        "abandoned": "what did not work, what didn't work, abandoned, what was abandoned, what was abandoned and why",
    }
)
HANDOFF_FIELDS = _phrases(
    {
        "label": "session, session id, id, id8",
        "author": "author, agent, from",
        "date": "date",
        "invoked_by": "invoked by",
        "worked_by": "worked by",
        "status": "status",
        "rolled_up_into": "rolled up into",
        "type": "type",
        "covers": "covers",
        "through": "through, covered until",
    }
)
STATUSES: dict[str, Status] = _phrases(
    {
        "active": "active, open",
        "resumed": "resumed",
        "closed": "closed, complete, completed",
        "abandoned": "abandoned",
        "rolled_up": "rolled up",
    }
)
STATE_WORDS: dict[str, State] = _phrases(
    {
        "confirmed": "confirmed, confirmed by operator, confirmed by the operator",
        "verified": "verified, verified against evidence",
        "reported": "reported, unverified",
        "partly": "partly, partly verified, partially verified, partial",
        "contradicted": "contradicted, contradicted and unresolved, disputed",
    }
)
STATE_MARKS: dict[str, State] = {
    "⊤": "confirmed",
    "✓": "verified",
    "✔": "verified",
    "▷": "reported",
    "◐": "partly",
    "⊠": "contradicted",
}
_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {"sept": 9} | {
    spelling: number for number, month in enumerate(_MONTH_NAMES.split(), 1) for spelling in (month, month[:3])
}


@dataclass(frozen=True)
class Meaning:
    role: str
    weight: int


@lru_cache(maxsize=4096)
def _fold(text: str) -> str:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    spaced = _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFC", plain))
    return " ".join(re.findall(r"[^\W_]+", spaced))


def fold(text: str) -> str:
    """The opening words of a text, with no case, accents or punctuation."""
    return _fold(text[:200])


@cache
def _pattern(cues: str) -> re.Pattern[str]:
    spaced, unspaced = [], []
    for cue in sorted(filter(None, map(str.strip, re.split("[,\n]", cues))), key=len, reverse=True):
        words = [word if word == ".." else fold(word) + r"\w*" * word.endswith("*") for word in cue.split()]
        if _UNSPACED.search(cue):
            unspaced.append(" ?".join(words))
        else:
            spaced.append(" ".join(words).replace(" .. ", r"(?: \w+){0,4} "))
    return re.compile("|".join([rf"\b(?:{'|'.join(spaced)})\b", *unspaced]))


def cue(kind: str, text: str) -> re.Match[str] | None:
    """The first cue of a kind in the folded text."""
    return _pattern(VOCABULARY["cues"][kind]).search(fold(text))


def opens_with(kind: str, text: str) -> bool:
    found = cue(kind, text)
    return found is not None and found.start() == 0


def is_only(kind: str, text: str) -> bool:
    return _pattern(VOCABULARY["cues"][kind]).fullmatch(fold(text)) is not None


def split_remark(title: str) -> tuple[str, str]:
    """`Next steps (Monday)` as what names the section and what is said beside that."""
    found = _REMARK.search(title, 1)
    return (title[: found.start()], title[found.start() :]) if found else (title, "")


@lru_cache(maxsize=4096)
def field_of(label: str) -> str | None:
    words = fold(split_remark(label)[0])
    return next((name for name, cues in VOCABULARY["fields"].items() if _pattern(cues).fullmatch(words)), None)


@lru_cache(maxsize=4096)
def meaning_of(title: str) -> Meaning | None:
    head, remark = split_remark(title)
    found = _best(head)
    if not found or found.weight == FAINT:
        aside = _best(remark)
        if aside and aside.role == "next" and (aside.weight == SURE or not found):
            found = Meaning("next", aside.weight if aside.weight == SURE else FAINT)
        elif aside and found and aside.role == "done" and aside.weight > FAINT:
            found = aside
    if not found or found.role == "none":
        return None
    if found.role == "next" and (old := cue("outdated", head)) and len(fold(head)[: old.start()].split()) < 2:
        return None
    # One plain word in a long heading is as likely to be its subject as its purpose.
    return Meaning(found.role, FAINT) if found.weight == LIKELY and len(fold(head).split()) > 7 else found


def _best(text: str) -> Meaning | None:
    words = fold(text)
    found = [
        (-_WEIGHTS[tier], match.start(), -match.end(), role)
        for role, tiers in VOCABULARY["roles"].items()
        for tier, cues in tiers.items()
        if (match := _pattern(cues).search(words))
    ]
    if not found:
        return None
    weight, _, _, role = min(found)
    return Meaning(role, -weight)
