"""What `connect` adds to a project that commits its generated files, so that git and Prettier leave them alone."""

from contextlib import suppress
from pathlib import Path

from cli.connect.additions import IgnoreRules
from handoff_ledger import Workspace
from handoff_ledger.attributes import formatter_rules, root_attributes
from handoff_ledger.checkouts import checkout_top
from handoff_ledger.files import read_or_skip

_PRETTIER_FILES = (".prettierignore", ".prettierrc*", "prettier.config.*")
_MAY_NAME_PRETTIER = ("package.json", "package.yaml", ".pre-commit-config.yaml")


def committed_rules(work: Workspace, *, remove: bool) -> dict[str, IgnoreRules]:
    """The rules to add to each file in the root, or to take out of it."""
    rules = {}
    if remove or checkout_top(work.root):
        rules[".gitattributes"] = IgnoreRules(root_attributes(work.layout), "merge driver, linguist-generated")
    if remove or _uses_prettier(work.root):
        rules[".prettierignore"] = IgnoreRules(formatter_rules(work.layout), "the generated files")
    return rules


def _uses_prettier(root: Path) -> bool:
    for name in _MAY_NAME_PRETTIER:
        with suppress(OSError):
            if (root / name).is_file() and b"prettier" in read_or_skip(root / name):
                return True
    return any(any(root.glob(pattern)) for pattern in _PRETTIER_FILES)
