"""Splits a command line into the programs that it runs. It knows enough of sh and PowerShell for that, and no more."""

import re
from typing import NamedTuple

_HERE_DOCUMENT = r"(?s)(?<!<)<<-?[ \t]*['\"\\]?([A-Za-z_]\w*+)['\"]?([^\n]*+)(?:.*?\n[ \t]*\1\b|.*)"
_TOKEN = re.compile(
    r"""\#[^\n]*|\d?(?:&?>>?|<+)&?[ \t]*[^\s;&|()<>]*"""  # a comment or a redirection, which are dropped
    r"""|(&&|\|\||\|&?|[;&\n()])"""
    r"""|((?:[^\s;&|()<>'"\\]+|\\.|'[^']*'|"(?:[^"\\]+|\\.|(?!))*+"|(?!))++)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]+|\\.|(?!))*+)\"""", re.DOTALL)


class Call(NamedTuple):
    words: list[str]
    then: str  # what joins it to the next: "&&", "||", "|", ";" or "&". The last has "", unless it is "&"


def calls(line: str) -> list[Call]:
    if "<<" in line and "\n" in line:
        line = re.sub(_HERE_DOCUMENT, r"\2", line)
    found: list[Call] = []
    words: list[str] = []
    for operator, word in _TOKEN.findall(line.replace("\\\n", " ")):
        if word:
            words.append(_QUOTED.sub(_unquoted, word) if "'" in word or '"' in word else word)
        elif operator in ("(", ")") and words:
            found.append(Call(words, ";"))
            words = []
        elif operator and operator not in "()":
            then = {"\n": ";", "|&": "|"}.get(operator, operator)
            if words:
                found.append(Call(words, then))
                words = []
            elif found and found[-1].then == ";" and then != "&":  # after a bracket
                found[-1] = found[-1]._replace(then=then)
    if words:
        found.append(Call(words, ""))
    elif found and found[-1].then == ";":
        found[-1] = found[-1]._replace(then="")
    return found


def _unquoted(quoted: re.Match[str]) -> str:
    return quoted[1] if quoted[1] is not None else quoted[2].replace('\\"', '"')
