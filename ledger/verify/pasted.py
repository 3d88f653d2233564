"""Checkpoints that were pasted somewhere: finding them again, and holding a ledger against them."""

import re
from collections.abc import Iterable

from ledger.errors import Malformed, Refused
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.verify.problems import Kind, counted
from ledger.verify.whole_ledger import LedgerVerifier

_ORIGIN = re.compile(r"handoff-ledger/[0-9a-f]{64}/")
_SIGNATURE = re.compile(r"machine\W+[A-Za-z0-9+/]{91}=")
# Between fields: white space, quoting and comment marks, any dash, a diff's plus, and escaped or HTML line ends.
_GAP = r"(?:\\[nr]|\\u2014|<br ?/?>|&[a-z]{2,5};|â|[^\w=])+?"
_FIELDS = re.compile(
    rf"(handoff-ledger/[0-9a-f]{{64}}/[0-9a-f]{{32}}){_GAP}([0-9]{{1,16}}){_GAP}([A-Za-z0-9+/]{{43}}=)"
    rf"{_GAP}machine{_GAP}([A-Za-z0-9+/]{{91}}=)"
)
_LONGEST = 2000
_REMEDY = "paste it again, whole, as `handoff checkpoint` printed it"


def find_checkpoints(text: str) -> list[Checkpoint]:
    """Every checkpoint in a text. One that is damaged is refused, since passing over it could hide a cut."""
    found = []
    for origin in _ORIGIN.finditer(text):
        fields = _FIELDS.match(text, origin.start(), origin.start() + _LONGEST)
        note = "{}\n{}\n{}\n\n— machine {}\n".format(*fields.groups()) if fields else ""
        try:
            found.append(parse_checkpoint(note.encode()))
        except Malformed:
            line = text.count("\n", 0, origin.start()) + 1
            raise Refused(f"The checkpoint at line {line} is incomplete or damaged.", _REMEDY) from None
    if len(_SIGNATURE.findall(text)) > len(found):
        raise Refused("A checkpoint's signature is there, but its first line is missing or damaged.", _REMEDY)
    if not found:
        raise Refused("There is no checkpoint in that text. One starts with handoff-ledger/.", _REMEDY)
    return list(dict.fromkeys(found))


def check_pasted(verifier: LedgerVerifier, pasted: Iterable[Checkpoint]) -> list[int]:
    """Report each checkpoint that the ledger does not pass through. Returns the events that the others end at."""
    ends: list[int] = []
    failed: list[tuple[Kind, str]] = []
    for checkpoint in pasted:
        name, size, end = checkpoint.chain[:8], verifier.sizes.get(checkpoint.chain, 0), verifier.end_of(checkpoint)
        if checkpoint.ledger != verifier.ledger:
            message = (
                f"This is ledger {verifier.ledger[:8]}, and the checkpoint is of ledger {checkpoint.ledger[:8]}: "
                "the whole history was replaced, or the checkpoint is another project's."
            )
            verifier.findings.add("other_ledger", message, None, 0)
        elif checkpoint.chain in verifier.damaged:
            continue
        elif size and not verifier.is_signed(checkpoint):
            # The ledger's id fixes the first chain's machine. On a later chain a forger could have named another.
            if end is not None or checkpoint.chain == next(iter(verifier.sizes)):
                raise Refused(f"The checkpoint of chain {name} was changed: its signature does not verify.", _REMEDY)
            message = f"Chain {name} was replaced under another machine's key, or its pasted checkpoint was changed."
            failed.append(("rewritten", message))
        elif size < checkpoint.size:
            message = (
                f"Events were cut off, or have not been synced to this copy: the checkpoint shows "
                f"{counted(checkpoint.size)} on chain {name}, and there are {size:,}."
            )
            failed.append(("rolled_back", message))
        elif end is None:
            message = (
                f"History was rewritten: chain {name} is validly signed, "
                f"but its first {counted(checkpoint.size)} are not those of the checkpoint."
            )
            failed.append(("rewritten", message))
        else:
            ends.append(end)
    # A root does not show where a chain departs from it, so only what another checkpoint covers is still trusted.
    covered = verifier.lineage.with_ancestors(ends) + b"\0"
    for kind, message in failed:
        verifier.findings.add(kind, message, None, covered.index(0))
    return ends
