"""How often the secret filter misses a secret, and how often it flags real text. See docs/reference/secrets.md.

    python tests/bench/secret_filter.py --rules betterleaks.toml --tldr PAGES [--half test] [--show] CORPUS...

Each CORPUS is a folder of real text. A hash of a provider's name, a page's name or the name of an entry in a corpus
puts it in the half `tune` or `test`. To measure an earlier release, run this with that release's Python.
"""

import argparse
import random
import re
import string
import time
import tomllib
from collections import Counter
from hashlib import sha256
from pathlib import Path
from re import _parser

try:
    from handoff_ledger.evidence.secrets import mask
except ImportError:
    from handoff_ledger.credentials import mask

SAMPLES = 20
NOT_A_SECRET = r"-(id|url|host|address|name|file|yaml|username)\b|public|publishable|generic|^curl|connection-string"
ASSIGNMENTS = ("{upper}={secret}", 'export {upper}="{secret}"', "{lower}: {secret}", '{{"{lower}": "{secret}"}}')
CATEGORIES = {"DIGIT": string.digits, "WORD": string.ascii_letters + string.digits + "_", "SPACE": " "}


def half_of(name):
    return ("tune", "test")[sha256(name.encode()).digest()[0] % 2]


def characters(items):
    """The characters of a parsed character class."""
    found = set()
    for operator, value in items:
        if operator.name == "LITERAL":
            found.add(chr(value))
        elif operator.name == "RANGE":
            found.update(map(chr, range(value[0], value[1] + 1)))
        elif operator.name == "CATEGORY":
            found.update(CATEGORIES.get(value.name.removeprefix("CATEGORY_"), string.ascii_letters))
    return sorted(set(string.printable) - found if items[0][0].name == "NEGATE" else found)


def generate(parsed, chance, groups):
    """A random text that a parsed regular expression matches. What each group matched goes into `groups`."""
    text = ""
    for operator, value in parsed:
        match operator.name:
            case "LITERAL":
                text += chr(value)
            case "IN":
                text += chance.choice(characters(value))
            case "ANY" | "NOT_LITERAL":
                text += chance.choice(string.ascii_letters)
            case "BRANCH":
                text += generate(chance.choice(value[1]), chance, groups)
            case "SUBPATTERN":
                groups[value[0]] = generate(value[3], chance, groups)
                text += groups[value[0]]
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                count = chance.randint(value[0], min(value[1], value[0] + 40))
                text += "".join(generate(value[2], chance, groups) for _ in range(count))
    return text


def provider_cases(path, half):
    """Made-up secrets in the shapes of a scanner's rules, as (measure, rule, text, secret)."""
    for rule in tomllib.loads(path.read_text(encoding="utf-8"))["rules"]:
        name = rule["id"].partition(".")[0]
        if "regex" not in rule or re.search(NOT_A_SECRET, name) or half_of(name.partition("-")[0]) != half:
            continue
        # Go's syntax, as Python's. Without (?i), a secret has the letter case that the rule spells out.
        pattern = rule["regex"].replace("(?i)", "").replace("[:alnum:]", "A-Za-z0-9").replace(r"\z", "$")
        parsed, chance = _parser.parse(pattern), random.Random(rule["id"])
        for number in range(SAMPLES):
            groups = {}
            whole = generate(parsed, chance, groups)
            secret = groups.get(rule.get("secretGroup", 1), whole)
            # A short group is a part of the token, such as its region.
            secret = (whole if len(secret) < 8 else secret).strip("\"'` \n")
            variable = name.replace("-", "_")
            text = ASSIGNMENTS[number % 4].format(upper=variable.upper(), lower=variable, secret=secret)
            yield "assigned to a name", rule["id"], text, secret
            if whole.startswith(secret):
                yield "alone in a sentence", rule["id"], f"The client uses {secret} for now.", secret


def command_cases(folder, half):
    """The examples of tldr pages with their blanks filled, as (measure, page, text, password or None)."""
    for page in sorted(folder.rglob("*.md")):
        if half_of(page.stem) != half:
            continue
        chance = random.Random(page.stem)
        for example in re.findall(r"(?m)^`(.*)`$", page.read_text(encoding="utf-8")):
            for form, option in (("short", r"\1"), ("long", r"\2")):
                password = "".join(chance.choices(string.ascii_letters + string.digits, k=chance.randint(10, 20)))
                text = re.sub(r"\{\{\[([^|\]]*)\|([^\]]*)\]\}\}", option, example)
                text = re.sub(r"\{\{(\w+:)?(?:\w+_)?pass(?:word|phrase)\}\}", rf"\g<1>{password}", text)
                text = text.replace("{{", "").replace("}}", "")
                if password not in text:
                    yield "commands with no password", page.stem, text, None
                elif re.search(rf"(?<!\S)-[\w-]+[ =]?['\"]?(\w+:)?{password}", text):
                    flag = "a long flag" if re.search(rf"--[\w-]+[ =]['\"]?(\w+:)?{password}", text) else "a short flag"
                    yield f"password after {flag}", page.stem, text, password
                if form == "short" and "{{[" not in example:
                    break


def is_missed(text, secret):
    """Whether more than half of the secret is still there after masking, going by its runs of four characters."""
    masked = mask(text)[0]
    runs = [secret[start : start + 4] for start in range(len(secret) - 3)]
    return 2 * sum(run in masked for run in runs) > len(runs)


def report_cases(cases, show):
    totals, wrong = Counter(), {}
    for measure, source, text, secret in cases:
        totals[measure] += 1
        if is_missed(text, secret) if secret else mask(text)[1]:
            wrong.setdefault(measure, {}).setdefault(source, []).append(text)
    for measure, total in totals.items():
        print(f"{measure}: {sum(map(len, wrong.get(measure, {}).values()))} wrong of {total}")
        for source, texts in wrong.get(measure, {}).items() if show else ():
            print(f"    {source} ({len(texts)}): {texts[0][:120]!r}")


def report_corpus(folder, half, show):
    entries = [entry for entry in sorted(folder.iterdir()) if half_of(entry.name) == half]
    files = [path for entry in entries for path in (entry, *sorted(entry.rglob("*"))) if path.is_file()]
    lines, hits, size, seconds = set(), {}, 0, 0.0
    for path in files:
        text = path.read_text(encoding="utf-8", errors="replace")
        started = time.process_time()
        masked = mask(text)[0]
        seconds += time.process_time() - started
        size += len(text)
        lines.update(text.splitlines())
        # What stands before a mask tells one hit from another, so that a repeated line counts once.
        for hit in re.finditer(r"\[masked: [^\]]*\]", masked) if masked != text else ():
            before = masked[max(0, hit.start() - 50) : hit.start()].rpartition("\n")[2].lstrip()
            if before + hit[0] not in text:
                hits.setdefault(before + hit[0], path)
    print(
        f"{folder.name}: {len(hits)} distinct hits in {len(lines):,} distinct lines, {len(files):,} files, "
        f"{len(entries)} entries, {size / 1e6:.1f} MB; {seconds / size * 1e6:.2f} CPU seconds a MB"
    )
    for hit, path in hits.items() if show else ():
        print(f"    {path.relative_to(folder)}: {hit!r}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="*", type=Path, metavar="CORPUS")
    parser.add_argument("--rules", type=Path, help="a rule file in the format of Gitleaks")
    parser.add_argument("--tldr", type=Path, help="the folder `pages` of tldr-pages")
    parser.add_argument("--half", choices=["tune", "test"], default="tune")
    parser.add_argument("--show", action="store_true", help="list each miss and each hit")
    options = parser.parse_args()
    if options.rules:
        report_cases(provider_cases(options.rules, options.half), options.show)
    if options.tldr:
        report_cases(command_cases(options.tldr, options.half), options.show)
    for corpus in options.corpora:
        report_corpus(corpus, options.half, options.show)
