"""Finds text that looks like a credential, so that it is refused or masked before it is signed for good.

This runs on every write, and on megabytes of captured text. So it looks for plain strings first, and compiles a
pattern only once its prefix or cue has been seen.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, count

from handoff_ledger.evidence.secret_patterns import CONTEXTS, TOKEN_START, TOKENS
from handoff_ledger.evidence.secret_values import is_issued

_PREFIXES = [(prefix, kind, shape) for kind, prefixes, shape in TOKENS for prefix in prefixes.split()]


def _tokens(text: str) -> Iterator[tuple[int, int, str]]:
    """Find the secrets that have a provider's prefix."""
    # Most text is short words, so looking for each prefix in the long ones alone is several times quicker.
    long_words = " ".join(set(re.findall(TOKEN_START, text)))
    for prefix, kind, shape in _PREFIXES if long_words else ():
        if prefix in long_words:
            start = re.escape(prefix)
            # In captured output a token may follow a colour code, a written `\n` or a `%3D`, which end in a letter.
            escapes = (r"\[[mK]", r"[\[;]\dm", r"[\[;]\d\dm", r"\\[nt]", "%[23][0AD]")
            begins_word = "|".join([f"(?<![A-Za-z0-9]{start})", *(f"(?<={escape}{start})" for escape in escapes)])
            for match in re.finditer(rf"{start}(?:{begins_word})(?P<secret>{shape}[\w-]*)", text, re.ASCII):
                if is_issued(match):
                    yield *match.span(), kind


def _in_context(text: str) -> Iterator[tuple[int, int, str]]:
    """Find the secrets that are known by what stands before them: a name, a flag or a header."""
    # Unlike text.lower(), this keeps every character at its position.
    lowered = text.encode("ascii", "replace").lower().decode()
    for kind, cues, marks, pattern, is_secret in CONTEXTS:
        for cue in cues.split() if any(map(text.__contains__, marks)) else ():
            position = lowered.find(cue)
            if position < 0:
                continue
            match_at = re.compile(pattern, re.ASCII).match
            while position >= 0:
                match = match_at(text, position)
                if match and is_secret(match):
                    yield *match.span("secret"), kind
                    position = match.end() - 1
                elif match:
                    # An ordinary value may end in a secret, as a URL may. To read all of it again would be quadratic.
                    position = max(position, match.end() - 256)
                position = lowered.find(cue, position + 1)


def _secrets(text: str) -> Iterator[tuple[int, int, str]]:
    return chain(_tokens(text), _in_context(text))


def find_credential(text: str) -> str | None:
    """The plain name of a kind of credential in `text`, such as "a GitHub token". Never the secret itself."""
    return next((kind for _, _, kind in _secrets(text)), None)


def find_in_any(texts: Iterable[str]) -> str | None:
    """As `find_credential`, in one search, which for many short texts is far quicker than one search each."""
    return find_credential("\n\0\n".join(dict.fromkeys(texts)))  # no pattern reaches across this separator


def mask(text: str) -> tuple[str, list[str]]:
    """`text` with each credential replaced, as by `[masked: GitHub token]`, and the kinds found, each once."""
    kinds: dict[str, None] = {}
    # Taking one secret out can lay bare another that was glued to it, and what we return must pass find_credential.
    # A long chain of those would take a pass for each, so from the fourth pass a growing margin is masked too.
    for margin in chain([0, 0, 0], (16**power for power in count(1))):
        secrets = sorted(_secrets(text), key=lambda secret: secret[0])
        if not secrets:
            break
        pieces: list[str] = []
        done = 0
        for start, end, kind in secrets:
            if start >= done:
                pieces += text[done : max(done, start - margin)], f"[masked: {kind.partition(' ')[2]}]"
                kinds[kind] = None
            done = max(done, end + margin)
        text = "".join(pieces) + text[done:]
    return text, list(kinds)


def masked(text: str) -> str:
    """`text` as it may be stored: valid UTF-8, and masked. Clip it only afterwards, as half a credential is missed."""
    return mask(text.encode(errors="replace").decode())[0]


def mask_path(path: str | os.PathLike[str]) -> str:
    """A path as text that may be signed: valid UTF-8, with any credential in it masked."""
    return mask(os.fsencode(path).decode(errors="replace"))[0]


def mask_bytes(data: bytes) -> tuple[bytes, list[str]]:
    """As `mask`, for UTF-16 or any encoding that extends ASCII. Every byte outside a credential stays as it is."""
    text, kinds = mask(data.decode("utf-8", "surrogateescape"))
    if kinds:
        data = text.encode("utf-8", "surrogateescape")
    # ASCII in UTF-16 has zero bytes, and read in the wrong byte order it matches nothing: no need to guess the order.
    for codec in ("utf-16-le", "utf-16-be") if b"\0" in data else ():
        even = len(data) - len(data) % 2
        text, found = mask(data[:even].decode(codec, "surrogatepass"))
        if found:
            data = text.encode(codec, "surrogatepass") + data[even:]
            kinds += [kind for kind in found if kind not in kinds]
    return data, kinds
