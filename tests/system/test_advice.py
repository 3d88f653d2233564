"""An agent does what a message says, and `init --new` replaces a team's ledger."""

import ast
from pathlib import Path

import cli

PACKAGES = [Path(cli.__file__).parent.with_name(name) for name in ("cli", "handoff_ledger", "ledger", "projections")]


def texts_in(file):
    """The strings of a module, without its docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [value for value in constants if isinstance(value, str)]


def test_only_the_option_itself_names_new():
    modules = (file for package in PACKAGES for file in package.rglob("*.py") if b"--new" in file.read_bytes())
    assert [text for file in modules for text in texts_in(file) if "--new" in text] == ["--new"]


def test_nothing_that_connect_writes_names_it(root, handoff_here):
    handoff_here("init")
    for host in ("claude", "codex", "gemini", "cursor"):
        handoff_here("connect", host)
    written = {file.name: file.read_bytes() for file in root.rglob("*") if file.is_file()}
    assert b"handoff resume" in written["AGENTS.md"]
    assert not [name for name, data in written.items() if b"--new" in data]
