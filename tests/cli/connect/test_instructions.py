import json
import os
import random
import re

import pytest

from cli.connect.connection import HOSTS, Connection

LAYOUTS = {
    "no files": {},
    "separate files": {"AGENTS.md": "A\n", "CLAUDE.md": "C\n", "GEMINI.md": "G\n"},
    "both import AGENTS.md": {"AGENTS.md": "A\n", "CLAUDE.md": "@AGENTS.md\n", "GEMINI.md": "See @./AGENTS.md\n"},
    "AGENTS.md imports": {"AGENTS.md": "@CLAUDE.md\n", "CLAUDE.md": "C\n"},
    "CLAUDE.md imports GEMINI.md": {"CLAUDE.md": "@GEMINI.md\n", "GEMINI.md": "G\n"},
    "a circle through others": {
        ".claude/CLAUDE.md": "@../d/a.md\n",
        "d/a.md": "@../AGENTS.md\n",
        "AGENTS.md": "@d/a.md\n",
    },
    "links": {"CLAUDE.md": "C\n", "AGENTS.md": "->CLAUDE.md", "GEMINI.md": "->AGENTS.md"},
    "an import in code": {"AGENTS.md": "A\n", "CLAUDE.md": "`@AGENTS.md`\n```\n @AGENTS.md\n```\n"},
    "an override": {"AGENTS.override.md": "O\n", "CLAUDE.md": "@AGENTS.md\n"},
    "context.fileName": {"AGENTS.md": "A\n", ".gemini/settings.json": '{"context": {"fileName": ["AGENTS.md"]}}'},
}


def copies(root, host):
    """How often a host is given the instructions, by the rules that the real hosts were seen to follow."""

    def there(*names):
        return list(dict.fromkeys((root / name).resolve() for name in names if (root / name).is_file()))

    def expand(file, above=()):
        names = re.findall(r"(?<!\S)@(\S+)", re.sub(r"(?s)```.*?```", "", file.read_text()))
        imported = [one for one in there(*(file.parent / name for name in names)) if one not in above]
        return [file, *(one for other in imported for one in expand(other, (*above, file)))]

    def expanded(files):
        return [one for file in files for one in expand(file)]

    settings = [json.loads(file.read_text()) for file in there(".gemini/settings.json")]
    named = settings[0].get("context", {}).get("fileName", []) if settings else []
    importing = there(".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md")
    files = {
        "claude": set(expanded(there("CLAUDE.md", ".claude/CLAUDE.md") or there("AGENTS.md"))),
        "codex": there("AGENTS.override.md", "AGENTS.md")[:1],
        "gemini": expanded(there("GEMINI.md", *named)),
        "cursor": there("AGENTS.md", "CLAUDE.md"),
        "opencode": there("AGENTS.md", "CLAUDE.md")[:1],
        "copilot": [*expanded(importing), *(set(there("GEMINI.md")) - set(importing))],
    }[host]
    return sum(file.read_text().count("## Handoffs") for file in files)


@pytest.fixture
def lay_out(root, write):
    def run(files):
        for path, text in files.items():
            os.symlink(text[2:], root / path) if text.startswith("->") else write(path, text)

    return run


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_host_loads_them_once_as_hosts_come_and_go(layout, root, operator, connect, lay_out, snapshot):
    lay_out(LAYOUTS[layout])
    before = snapshot()
    # Copilot CLI loads a file twice if CLAUDE.md imports it, and Codex and Gemini CLI can be served by no other.
    hosts = [name for name in HOSTS if name != "copilot" or not LAYOUTS[layout].get("CLAUDE.md", "").startswith("@")]
    random.Random(layout).shuffle(hosts)
    connected = set()
    for name, remove in [(name, remove) for remove in (False, True) for name in hosts]:
        assert connect(name, remove=remove).left_alone == {}
        connected ^= {name}
        assert {host: copies(root, host) for host in connected} == dict.fromkeys(connected, 1), (name, remove)
        if len(connected) == len(hosts):
            assert connect(*hosts).changed == {} and Connection(operator).status()[1] == []
    assert snapshot() == before


def test_removing_a_host_gives_back_the_files_as_they_were_before_it(connect, snapshot):
    connect("claude")
    before = snapshot()
    connect("codex")
    connect("codex", remove=True)
    assert snapshot() == before


def test_a_block_that_the_user_moved_stays_there_until_it_is_removed(root, connect, write):
    connect("gemini")
    write("docs/agents.md", "Ours\n\n" + (root / "GEMINI.md").read_text())
    write("GEMINI.md", "@docs/agents.md\n")
    assert connect("gemini").changed == {}
    connect("gemini", remove=True)
    assert (root / "docs/agents.md").read_text() == "Ours\n"


def test_the_users_own_wording_takes_the_place_of_ours(root, operator, connect, write):
    own = "Begin with `handoff resume`, and end with `handoff\nseam`.\n"
    write("AGENTS.md", own)
    assert connect("codex").users_own == {"AGENTS.md": "instructions"}
    assert (root / "AGENTS.md").read_text() == own and Connection(operator).status()[1] == []


def test_the_block_is_not_taken_from_one_file_if_the_next_cannot_have_it(root, connect, write):
    connect("claude")
    write("AGENTS.md", "<!-- handoff:begin -->\n")
    assert list(connect("codex").left_alone) == ["AGENTS.md"]
    assert copies(root, "claude") == 1
