"""The git pre-commit check. It joins a shell hook that is already there, and runs any other kind after itself."""

import os
import re
import shlex
from pathlib import Path

from cli.connect import blocks
from handoff_ledger import git
from handoff_ledger.errors import Refused, raise_refusal
from handoff_ledger.files import read_or_skip, replace_file

_SHELL = re.compile(r"#![^\n]*\b(?:ba|da|k|z)?sh\b[^\n]*\n")
_KEPT = "pre-commit.before-handoff"
_OURS = "#!/bin/sh\n# Made by: handoff connect --pre-commit\n"
_CHAIN = f'kept="$(dirname "$0")/{_KEPT}"\nif [ -x "$kept" ]; then exec "$kept" "$@"; fi\n'


class PreCommit:
    def __init__(self, root: Path) -> None:
        asked = ("--show-toplevel", "--git-common-dir", "--git-path", "hooks")
        answer = git.ask(root, "rev-parse", *asked).splitlines()
        if len(answer) != 3:
            raise_refusal(root)
            raise Refused(f"{root} is not in a git repository, or git is not installed.", "git init")
        top, repository, hooks = ((root / line).resolve() for line in answer)
        self.hook = hooks / "pre-commit"
        self._kept = hooks / _KEPT
        self._is_shared = not hooks.is_relative_to(top) and not hooks.is_relative_to(repository)
        # Named for the folder, since one repository may hold several ledgers.
        self._folder = shlex.quote(f"./{root.relative_to(top).as_posix()}".removesuffix("/."))
        self._marks = (f"# handoff:begin {self._folder}", f"# handoff:end {self._folder}")

    def add(self) -> bool:
        text = self._text()
        if self._marks[0] in text.splitlines():
            return False
        check = f"handoff -C {self._folder} verify --staged"
        if self._is_shared:
            message = f"core.hooksPath is {self.hook.parent}, which other repositories may share."
            raise Refused(message, f"have your own pre-commit hook run: {check}")
        joinable = _SHELL.match(text) and os.access(self.hook, os.X_OK) and not self.hook.is_symlink()
        if not os.path.lexists(self.hook):
            text = _OURS
        elif not joinable:
            if os.path.lexists(self._kept):
                raise Refused(f"Both {self.hook} and {_KEPT} exist.", "remove the one that you do not need")
            self.hook.rename(self._kept)
            text = _OURS + _CHAIN
        first, _, rest = text.partition("\n")
        condition = f"command -v handoff >/dev/null 2>&1 && [ -f {self._folder}/.handoff/config.toml ]"
        # It goes first, since the user's script may end in exit or exec.
        lines = [first, self._marks[0], f"if {condition}; then", f"  {check} || exit 1", "fi", self._marks[1], rest]
        self._write("\n".join(lines))
        return True

    def remove(self) -> bool:
        text = self._text()
        span = blocks.between(text, *self._marks)
        if span is None:
            return False
        rest = text[: span[0]] + text[span[1] + 1 :]
        if rest == _OURS + _CHAIN and os.path.lexists(self._kept):
            self._kept.replace(self.hook)
        elif rest in (_OURS, _OURS + _CHAIN):
            self.hook.unlink()
        else:
            self._write(rest)
        return True

    def _text(self) -> str:
        # A hook that is too large to read is no script of ours, so `add` keeps it whole and runs it from a new one.
        return read_or_skip(self.hook).decode(errors="surrogateescape") if self.hook.is_file() else ""

    def _write(self, text: str) -> None:
        mode = self.hook.stat().st_mode & 0o777 if self.hook.exists() else 0o755
        replace_file(self.hook, text.encode(errors="surrogateescape"), durable=True, mode=mode)
        self.hook.chmod(mode)
