"""Runs a page's ```console blocks against the real command, in order, in a scratch project.

- A line `<!-- new project -->` between blocks starts again, with an empty project and home folder.
- `$ ` starts a command, and a final backslash continues it. `cd` and `export` last as long as the project.
- What follows is its stdout and stderr. A line of `...` stands for any lines.
- A command exits 0, unless it ends in `# exits N`.
- An id (8 or more hex digits) stands for the one that is first printed in its place, in later commands and output too.
- Any date stands for any date, and any time for any time. The home folder is /home/you, and the project is `tidewatch`.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

NEW_PROJECT = "\n<!-- new project -->\n"
SHOWN_HOME = "/home/you"
ID = r"(?<![0-9A-Za-z])[0-9a-f]{8,64}(?![0-9A-Za-z])"
DATE = r"\d{4}-\d\d-\d\d"
TIME = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
VARYING = re.compile(f"({ID}|{DATE}|{TIME})")


@dataclass
class Step:
    command: str
    output: list[str]

    @property
    def status(self):
        stated = re.search(r"# exits (\d+)$", self.command)
        return int(stated[1]) if stated else 0


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


def steps(page):
    for block in blocks(page, "console"):
        before, *parts = re.split(r"^\$ ", block, flags=re.MULTILINE)
        assert not before, f"A console block starts with a command, not with {before!r}"
        for part in parts:
            command, output = re.split(r"(?<!\\)\n", part, maxsplit=1)
            yield Step(command, output.rstrip().splitlines())


class Shell:
    def __init__(self, scratch):
        self.home = scratch.resolve()
        project = self.home / "tidewatch"
        project.mkdir(parents=True)
        self.ids = {}
        self.environment = {
            **os.environ,
            "HOME": str(self.home),
            "HANDOFF_HOME": str(self.home / ".local/share/handoff-ledger"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PWD": str(project),
        }

    def run(self, command):
        command = re.sub(ID, lambda shown: self.ids.get(shown[0], shown[0]), command)
        saved = self.home / ".environment"
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", f"trap 'env -0 > \"{saved}\"' EXIT\n{command}"],
            cwd=self.environment["PWD"],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=120,
        )
        self.environment = dict(pair.split("=", 1) for pair in os.fsdecode(saved.read_bytes()).split("\0") if pair)
        lines = done.stdout.replace(str(self.home), SHOWN_HOME).rstrip().splitlines()
        return done.returncode, "".join(f"{line.rstrip()}\n" for line in lines)

    def matches(self, shown, printed):
        """Whether the page's lines describe what was printed. If so, the ids that are new in them are learned."""
        new = set()

        def pattern(token):
            if not re.fullmatch(ID, token):
                return DATE if re.fullmatch(DATE, token) else TIME
            if token in self.ids:
                return self.ids[token]
            if token in new:
                return f"(?P=_{token})"
            new.add(token)
            return f"(?P<_{token}>[0-9a-f]{{{len(token)}}})"

        def line_pattern(line):
            parts = enumerate(VARYING.split(line))
            return "".join(pattern(part) if index % 2 else re.escape(part) for index, part in parts) + "\n"

        found = re.fullmatch("".join("(?:.*\n)*?" if line == "..." else line_pattern(line) for line in shown), printed)
        if found:
            self.ids.update({token: found[f"_{token}"] for token in new})
        return found is not None

    def as_shown(self, printed):
        for shown, real in self.ids.items():
            printed = printed.replace(real, shown)
        return printed


def differences(page, scratch):
    """For each command that does not do what the page says: what it did, ready to paste into the page."""
    found = []
    for number, part in enumerate(page.split(NEW_PROJECT)):
        shell = Shell(scratch / str(number))
        for step in steps(part):
            status, printed = shell.run(step.command)
            if not shell.matches(step.output, printed) or status != step.status:
                found.append(f"$ {step.command}\n{shell.as_shown(printed)}(exit status {status})")
    return found
