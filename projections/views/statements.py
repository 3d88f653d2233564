"""Finds where an English text states that tests, a build or a lint pass."""

import re
from collections.abc import Iterator

SOME_TESTS = "some-tests"
"""Said of certain tests, such as the new ones, and not of all."""
ANY_CHECKS = "checks"
"""Said without naming a kind, as in "all green"."""

_LONGEST = 20_000
_CUES = ("pass", "green", "succe", "clean", "compiles", "builds", "✅", "✓", "✔", " ok", "no lint")
_SUBJECTS = {
    "test": r"tests?(?: suites?| cases| run)?|specs|suites?|pytest|jest|vitest|rspec",
    "build": r"builds?|compilation|type[- ]?check(?:s|ing)?|tsc",
    "lint": r"lint(?:s|ers?|ing)?|clippy|eslint|ruff|mypy|vet|flake8|rubocop",
}
_SUBJECT = "|".join(_SUBJECTS.values())
_STATED = (
    rf"\b(?P<subjects>(?:{_SUBJECT})(?:(?:,? and |, | ?[/+&] ?)(?:[\w-]++ ){{0,2}}?[\w-]++){{0,4}}?)\b"
    r"(?: (?:in|for|across|from) [\w./-]+(?: [\w./-]+){0,2}?|(?: [./-]\S+){1,8})?"
    r"(?:[ :|—–→=✅✓✔-]++|\([^()]{0,80}\)|(?:are|is|all|both|now|still|also|again|have|has|checks?|runs?|ran|remains?|"
    r"stays?|continues? to|completed?s?|fully|currently|\d+(?:/\d+)?)\b){1,12}"
    r"(?:(?:pass(?:e[sd]|ing)?|green|succe(?:eds?|eded|ssful(?:ly)?|ss)|clean(?:ly)?|ok)\b"
    r"(?= ?$| ?[^\w\s'-]| - | (?:and|with|without|on|in|for|now|again|too|as|after|at|across|under|locally|here|"
    r"including|except|but|so|using|via|against|\w+ly|\d+)\b)|(?<=[✅✓✔])$)"
    rf"|\bpass(?:es|ed|ing) (?:all |the |every |its |\d+ )+(?:[\w-]+ )?(?P<objects>{_SUBJECT})\b"
    r"|^\W*(?P<counted>[1-9]\d*) passed\b"
    r"|\b(?P<built>compiles|builds) (?:fine|without (?:any )?(?:errors|warnings)|successfully|cleanly)"
    r"|\bno (?P<linted>lint)(?:er|ing)? (?:errors|issues|warnings)(?= ?$| ?[.,;]| remain| found)"
    r"|(?P<any>(?:^|(?<=— ))(?:all|everything)(?: is| are)?|\b(?:all|ci) checks(?: are)?) "
    r"(?:pass(?:e[sd]|ing)?|green)\b(?= ?$| ?[^\w\s'-]| now)"
)
_NOT_STATED = (
    r"\b(?:if|once|when|whenever|until|unless|whether|ensur\w+|make sure|making sure|should|would|will|shall|must|"
    r"may|might|could|can|cannot|let|needs?|wants?|expect\w*|hop\w+|assum\w+|probably|likely|not|never|no longer|"
    r"neither|none|no(?= \w* ?$)|todo|next|goal|then|before|previously|earlier|said|says?|claim\w*|"
    r"report(?:s|ed)|requires?|why|only|criteria|e\.g|"
    r"(?:verify|confirm|check|see|get|make|keep(?:ing)?|getting)"
    r"(?= (?:that|all|the|it|they|those|these|$)))\b|n't|'ll|\[ \]"
)
_ADMITS = (
    r"\b[1-9]\d* (?:[\w-]+ ){0,2}(?:fail(?:s|ed)?\b|(?:are|is) failing)|\bstill (?:fail|red|broken)|"
    r"\b(?:pre-?existing|unrelated|known|remaining|flaky)\b[^.\n]{0,60}\b(?:fail|error|issue)|"
    r"\b(?:fail\w*|errors?|issues?)\b[^\n]{0,80}\b(?:pre-?existing|unrelated)"
)
_PLAN = r"\b(?:plan|next|to ?do|criteria|goals?|done when|to verify|should|will)\b"
_ALL = r"(?:^|[^\w\s]|\b(?:all|the|and|so|now|that|full|whole|entire|every|existing|unit|but|go|npm|cargo)) ?(?:\d+ )?$"


def said_in(text: str) -> list[str]:
    """Return what the text says passes: "test" or `SOME_TESTS`, "build", "lint", or else `ANY_CHECKS`."""
    text = text[:_LONGEST].lower().replace("’", "'")
    if not _has_cue(text):
        return []
    text = re.sub(r'(?ms)^ *```.*?(?:^ *```|\Z)|^ *>[^\n]*|"[^"\n]*"|“[^”\n]*”|(?<!\w)\'[^\'\n]*\'(?!\w)', " ", text)
    said = dict.fromkeys(kind for sentence in _sentences(text) for kind in _stated(sentence))
    if said and re.search(_ADMITS, text):
        return []
    named = [kind for kind in said if kind != ANY_CHECKS and (kind != SOME_TESTS or "test" not in said)]
    return named or list(said)


def _sentences(text: str) -> Iterator[str]:
    """Yield the sentences that could be statements. A list under a heading such as "Next steps" is a plan."""
    is_plan = False
    for line in text.replace("*", "").replace("`", "").replace("can confirm", "confirmed").split("\n"):
        if not (line := line.strip()):
            continue
        is_plan = is_plan and re.match(r"[-\d•]", line) is not None
        if (not is_plan or "[x]" in line) and _has_cue(line):
            yield from (sentence for sentence in _split(line) if not sentence.endswith("?"))
        if line.startswith("#") or line.endswith(":"):
            is_plan = re.search(_PLAN, _split(line)[-1]) is not None


def _has_cue(text: str) -> bool:
    return any(map(text.__contains__, _CUES))


def _split(line: str) -> list[str]:
    return re.split(r" (?<=[.!?;] )(?<!\.\. ) *", line[:1000])


def _stated(sentence: str) -> Iterator[str]:
    if not re.search(_SUBJECT + "|compiles|all |everything|checks|passed", sentence):
        return
    for match in re.finditer(_STATED, sentence):
        before, after = sentence[: match.start()], sentence[match.end() :]
        clause = re.split(r" [—–-] |, (?:and|so|but) |, (?=all )", before)[-1]
        if re.search(_NOT_STATED, clause) or re.match(r"\W*(?:if|once|when|unless)\b", before):
            continue
        if re.search(r"\b(?:except|but|apart from|if|unless|before|on main)\b|(?<!\b0 )(?<!no )\bfail|❌", after):
            continue
        share = re.search(r"(\d+)(?:/| of | out of )(\d+)", before[-30:] + match[0] + after[:12])
        if share and share[1] != share[2]:
            continue
        if match["any"]:
            yield ANY_CHECKS
        if match["counted"]:
            yield SOME_TESTS
        named = match["subjects"] or match["objects"] or match["linted"] or "build" * bool(match["built"])
        for kind, subject in _SUBJECTS.items():
            if re.search(rf"\b(?:{subject})\b", named):
                is_narrowed = re.search(r"\btest\b(?! suite)(?!s)| (?:in|for) ", match[0])
                is_all = (match["objects"] or re.search(_ALL, before)) and not is_narrowed
                yield SOME_TESTS if kind == "test" and not is_all else kind
