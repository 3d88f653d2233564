import json
import shutil
import tomllib

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cli.connect import jsonc

JSON_FILES = [".mcp.json", ".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json", ".cursor/hooks.json"]
THEIRS = {
    "version": 1,
    "mcpServers": {"db": {"command": "db", "url": "a://b/*c*/"}},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": 'say "déjà"'}]}]},
}
FULL = [
    json.dumps(THEIRS, indent=3, ensure_ascii=False) + "\n",
    json.dumps(THEIRS, indent="\t") + "\n",
    json.dumps(THEIRS, separators=(",", ":")) + "\n",
    '// top\n{\n      "version" : 1 , /* } */\n "model": "x" // why\n  // "old": 2,\n}\n// end\n',
    '{\n  "version": 1,\n  "hooks": { // none yet\n  },\n  "list": [1,],\n}\n',
]
EMPTY = ["", "\n", "{}\n", "{ }\n", "// soon\n", '{"hooks": {"Stop": []}, "mcpServers": {}}\n', '{"version": 1}\n']
TOML = [
    '# mine\nmodel   = "x"  # why\n\n[mcp_servers.db]\ncommand = "db"\n\n[features]\nhooks = true\n\n\n# end\n',
    "[mcp_servers]\n",
    'mcp_servers.db.command = "db"\n',
    'mcp_servers = { db = { command = "db" } }\n',
    "",
]
SAVED_AS = {
    "plain": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text.rstrip("\n"),
    "all three": lambda text: "\ufeff" + text.rstrip("\n").replace("\n", "\r\n"),
}


@pytest.mark.parametrize("way", range(len(SAVED_AS)), ids=list(SAVED_AS))
def test_remove_gives_back_every_byte(way, root, connect, write, snapshot):
    """Over all the ways, each JSON text is in each file and is saved in each way, and so is each file."""
    ways, texts = list(SAVED_AS.values()), FULL + EMPTY
    save = ways[way]
    for turn, toml in enumerate(TOML):
        text = texts[(way * len(TOML) + turn) % len(texts)]
        for path, save_json in zip(JSON_FILES, ways[turn:] + ways[:turn], strict=True):
            write(path, save_json(text)).chmod(0o600)
        config = write(".codex/config.toml", save(toml))
        for path in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"):
            write(path, save(["# Rules\n\nBe kind.\n", "One\n\n\n", "", "\n"][turn % 4]))
        before = snapshot()
        assert connect().left_alone == {}
        gemini = jsonc.read((root / ".gemini/settings.json").read_text("utf-8-sig"))
        assert gemini["mcpServers"]["handoff"]["args"] == ["mcp", "--as", "gemini"]
        assert tomllib.loads(config.read_text("utf-8-sig"))["mcp_servers"]["handoff"]["command"] == "handoff"
        assert connect().changed == {}
        assert connect(remove=True).left_alone == {}
        assert snapshot() == before


@pytest.mark.parametrize("text", FULL)
def test_a_teammate_without_our_receipts_gets_the_bytes_back_too(text, operator, connect, write, snapshot):
    for path in JSON_FILES:
        write(path, text)
    write(".codex/config.toml", TOML[0])
    write("AGENTS.md", b"Caf\xe9, in Latin-1")
    before = snapshot()
    connect()
    shutil.rmtree(operator.layout.local / "connect", ignore_errors=True)
    connect(remove=True)
    assert snapshot() == before


def test_a_file_with_crlf_gets_no_bare_newline(connect, write):
    samples = {".gemini/settings.json": FULL[0], ".codex/config.toml": TOML[0], "AGENTS.md": "Hi\n"}
    files = [write(path, SAVED_AS["crlf"](text)) for path, text in samples.items()]
    connect()
    assert [file for file in files if b"\n" in file.read_bytes().replace(b"\r\n", b"")] == []


def test_only_what_we_created_goes_away(root, connect, snapshot):
    (root / ".cursor").mkdir()
    before = snapshot()
    assert len(connect().changed) == 10
    connect(remove=True)
    assert snapshot() == before


def test_what_the_user_added_meanwhile_stays(root, connect, write):
    write(".claude/settings.json", "{}")
    connect()
    file = root / ".claude/settings.json"
    value = json.loads(file.read_text())
    value["hooks"]["Stop"][0]["hooks"].append({"command": "mine"})
    file.write_text(json.dumps({**value, "model": "x"}))
    config = root / ".codex/config.toml"
    config.write_text(config.read_text() + "tool_timeout_sec = 9\n\n[tui]\nmine = 1\n")
    write("AGENTS.md", (root / "AGENTS.md").read_text() + "Mine\n")
    connect(remove=True)
    assert json.loads(file.read_text()) == {"hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}, "model": "x"}
    assert tomllib.loads(config.read_text()) == {"tui": {"mine": 1}}
    assert (root / "AGENTS.md").read_text() == "Mine\n"


@pytest.mark.parametrize("exists", [True, False])
def test_linked_instruction_files_stay_links_and_get_one_block(exists, root, connect, write, snapshot):
    if exists:
        write("AGENTS.md", "Rules\n")
    for name in ("CLAUDE.md", "GEMINI.md"):
        (root / name).symlink_to("AGENTS.md")
    before = snapshot()
    connect()
    connect("codex", "cursor", "gemini", remove=True)
    text = (root / "AGENTS.md").read_text()
    assert text.count("## Handoffs") == 1 and "@AGENTS.md" not in text
    connect("claude", remove=True)
    assert snapshot() == before


def test_agents_md_keeps_its_block_until_codex_and_cursor_have_both_gone(root, connect):
    connect("codex", "cursor")
    connect("codex", remove=True)
    assert "handoff resume" in (root / "AGENTS.md").read_text()
    connect("cursor", remove=True)
    assert not (root / "AGENTS.md").exists()


def test_claude_md_imports_agents_md_only_once_there_is_one(root, connect, write):
    connect("claude")
    assert ".md" not in (root / "CLAUDE.md").read_text()
    write("AGENTS.md", "Rules\n")
    connect("claude")
    assert "@AGENTS.md" in (root / "CLAUDE.md").read_text()


def test_a_new_claude_md_does_not_hide_agents_md(root, connect, write):
    write("AGENTS.md", "Rules\n")
    connect("claude")
    lines = (root / "CLAUDE.md").read_text().splitlines()
    assert "@AGENTS.md" in lines and len(lines) <= 15


@pytest.mark.parametrize(
    ("path", "data", "cause"),
    [
        (".mcp.json", '{\n"a": 1\n"b": 2}', "line 3"),
        (".mcp.json", "[]", "not a JSON object"),
        (".mcp.json", "[" * 5000, "too deep"),
        (".mcp.json", "{}".encode("utf-16"), "not UTF-8"),
        (".mcp.json", '{"mcpServers": {}, "mcpServers": {}}', "a second"),
        (".mcp.json", '{"mcpServers": {"handoff": {"command": "other"}}}', "another MCP server"),
        (".gemini/settings.json", '{"hooks": []}', "not an object"),
        (".codex/config.toml", "model = \n", "line 1"),
        ("AGENTS.md", "<!-- handoff:begin -->\nMine\n", "handoff:end"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_that_cannot_be_edited_safely_is_left_alone(path, data, cause, connect, write, snapshot):
    write(path, data)
    before = snapshot()
    left_alone = connect().left_alone
    assert list(left_alone) == [path] and cause in left_alone[path]
    assert snapshot()[path] == before[path]
    connect(remove=True)
    assert snapshot() == before


@pytest.mark.parametrize("target", ["../outside.md", "HANDSHAKE.md"])
def test_a_link_out_of_the_project_or_to_a_generated_file_is_not_written_through(target, root, connect, write):
    write("../outside.md", "Mine\n")
    (root / "GEMINI.md").symlink_to(target)
    assert list(connect("gemini").left_alone) == ["GEMINI.md"]
    assert "handoff:begin" not in (root / target).read_text()


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*{}],é', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/", max_size=2), inner, max_size=3),
    max_leaves=6,
)
GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", " // ,}\n", '/* ", */', "\n\n  "])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(GAPS, VALUES, GAPS), min_size=1, max_size=3), st.sampled_from(["", ","]), GAPS, VALUES)
@example([("", None, "/**/")], "", "/**/", None)
def test_cut_undoes_put_however_the_json_is_laid_out(members, comma, gap, added):
    listed = ",".join(f'{left}"{n}":{json.dumps(value)}{right}' for n, (left, value, right) in enumerate(members))
    text = f"{{{listed}{comma}{gap}}}"
    longer = jsonc.put(text, ["new"], added)
    assert jsonc.read(longer) == {**{str(n): member[1] for n, member in enumerate(members)}, "new": added}
    assert jsonc.cut(longer, ["new"]) == text
