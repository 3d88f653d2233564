"""Reads text as words, identifiers and paths. Hooks import this, so it imports little and compiles nothing early."""

import re

TOKENIZER = "tokenize = 'porter unicode61 remove_diacritics 2'"
BREAK = "\u200b"
"""The tokenizer splits here. One goes into each camelCase name, and around each character of a script without
spaces, so that a phrase finds any run of them."""

_UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
_HUMP = "[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))"
"""A capital that starts a part of a name. It is matched before its context, which is several times quicker."""
_FILE = r"[\w@+./-]*\w\w\.[A-Za-z][A-Za-z0-9]{0,6}|[\w@+./-]+/|[\w@+.-]+(/[\w@+.-]+){2,}|\.[a-z][\w.]+|[A-Z][a-z]+file"
_EXTENSIONS = "cpp cs ex go java js json jsx kt md php py rb rs scss sh swift toml ts tsx txt yaml yml"
_LONGEST_PATH = 300
_STOP_WORDS = """
a about above after again against all also am an and any are aren as at be because been before being below between
both but by can cannot could couldn d did didn do does doesn doing don down during each either else ever few for from
further had hadn has hasn have haven having he her here hers herself him himself his how i if in into is isn it its
itself just let ll m many may me might more most much must my myself no nor not now of off ok okay on once only or other
our ours ourselves out over own please re s same shall she should shouldn so some such t than thanks that the their
theirs them themselves then there these they this those through to too under until up us ve very was wasn we were weren
what when where whether which while who whom whose why will with would wouldn yes yet you your yours yourself
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def broken(text: str) -> str:
    """Put a `BREAK` wherever the tokenizer should split and would not."""
    is_ascii, text = text.isascii(), re.sub(_HUMP, lambda capital: BREAK + capital[0], text)
    if is_ascii:
        return text
    return re.sub(f"[{_UNSPACED}]+", lambda run: BREAK.join(["", *run[0], ""]), text)


def camel_names(text: str) -> list[str]:
    return re.findall(r"\b[A-Za-z][a-z0-9]*[A-Z][A-Za-z0-9]*", text) if re.search(_HUMP, text) else []


def plain(text: str) -> str:
    """Make full-width forms plain, and take out what SQLite cannot be given."""
    if not text.isascii():
        import unicodedata

        text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
    return text.replace("\0", " ")


def phrase(term: str, *, prefix: bool = False) -> str:
    """Return the FTS5 query for a term without quotes in it. Nothing in the term is an operator."""
    spellings = dict.fromkeys([broken(term), *camel_names(term)[: term.isalnum()]])
    return "(" + " OR ".join(f'"{spelling}"{"*" * prefix}' for spelling in spellings) + ")"


def keywords(text: str) -> list[str]:
    """Return the text's words, each once, less the stop words. An identifier stays whole, as in `order_total`.

    A script without spaces gives each pair of neighbouring characters.
    """
    text = plain(text)
    if not text.isascii():
        text = re.sub(f"[{_UNSPACED}]+", lambda run: f" {' '.join(_pairs(run[0]))} ", text)
    found: dict[str, str] = {}
    for word in re.findall(r"[^\W_]+(?:(?:_+|[.-])[^\W_]+)*", text):
        if word.lower() not in STOP_WORDS:
            found.setdefault(word.lower(), word)
    return list(found.values())


def parts(word: str) -> list[str]:
    """Return the words that an identifier is made of, or none for a plain word."""
    pieces = re.split(f"[_.-]+|(?={_HUMP})", word)
    if word.endswith(f".{pieces[-1]}") and pieces[-1] in _EXTENSIONS.split():
        pieces[-1] = ""  # two files are not related by being in one language
    return [piece for piece in pieces if len(piece) > 1 and piece.lower() not in STOP_WORDS] if pieces[1:] else []


def paths_in(text: str) -> list[str]:
    """Return what looks like the names of files and folders, each once."""
    pieces = (text if text.isascii() else plain(text)).replace("\\", "/").split()
    text = " ".join([piece for piece in pieces if "." in piece or "/" in piece or "file" in piece])
    words = re.findall(r"[\w@+./-]+", text if text.isascii() else re.sub(f"[{_UNSPACED}]+", " ", text))
    likely = (word.rstrip(".") for word in words if len(word) <= _LONGEST_PATH)
    return list(dict.fromkeys(word.removeprefix("./") for word in likely if re.fullmatch(_FILE, word)))


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(max(1, len(run) - 1))]
