import json
import re
from hashlib import sha256
from pathlib import Path

import pytest

from handoff_ledger.transcripts import find
from tests.workspace.transcripts.opencode_database import store

HOSTS = ("claude", "codex", "gemini", "copilot", "cursor", "opencode")


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def hyphenated(folder):
    return re.sub("[^A-Za-z0-9]", "-", str(folder))


def leave(host, folder, session, base=None):
    """Leave a session and a sub-agent where the host would, and return the path that a hook is given."""
    folder.mkdir(parents=True, exist_ok=True)
    home, cwd = Path.home(), str(folder)
    if host == "claude":
        project = (base or home / ".claude") / "projects" / hyphenated(folder)[:200]
        record = {"type": "user", "message": {"content": "Bake"}, "sessionId": session, "cwd": cwd}
        write(project / session / "subagents/agent-a.jsonl", record | {"isSidechain": True, "agentId": "a"})
        return write(project / f"{session}.jsonl", record)
    if host == "codex":
        month = (base or home / ".codex") / "sessions/2026/03"
        child = {
            "id": "child",
            "cwd": "/elsewhere",
            "source": {"subagent": {"thread_spawn": {"parent_thread_id": session}}},
        }
        write(month / f"02/rollout-2-{session}-child.jsonl", {"type": "session_meta", "payload": child})
        return write(
            month / f"01/rollout-1-{session}.jsonl", {"type": "session_meta", "payload": {"id": session, "cwd": cwd}}
        )
    if host == "gemini":
        chats = (base or home) / ".gemini/tmp" / session / "chats"
        write(chats / session / "child.jsonl", {"sessionId": "child", "projectHash": "", "kind": "subagent"})
        chats.with_name(".project_root").write_text(cwd)
        return write(chats / f"session-1-{session[:8]}.jsonl", {"sessionId": session, "projectHash": ""})
    if host == "copilot":
        record = {"type": "session.start", "data": {"sessionId": session, "context": {"cwd": cwd}}}
        return write((base or home / ".copilot") / "session-state" / session / "events.jsonl", record)
    if host == "cursor":
        own = home / ".cursor/projects" / hyphenated(folder).strip("-") / "agent-transcripts" / session
        write(own / "subagents/child.jsonl", record := {"role": "user", "message": {"content": "Bake"}})
        return write(own / f"{session}.jsonl", record)
    database = (base or home / ".local/share") / "opencode/opencode.db"
    store(database, [], session, folder=cwd)
    store(database, [], f"{session}-child", session, cwd)
    return None


def named(transcripts):
    return [(found.host, found.session, bool(found.subagent)) for found in transcripts]


def family(host, session):
    """Copilot CLI keeps a sub-agent's records in the session's file."""
    return [(host, session, False), *[(host, session, True)] * (host != "copilot")]


@pytest.mark.parametrize("host", HOSTS)
def test_a_project_has_the_sessions_of_its_worktrees_and_not_of_a_sibling(tmp_path, host):
    for session, folder in {"own": "bakery", "below": "bakery/back room", "tree": "rye", "other": "bakery-old"}.items():
        leave(host, tmp_path / folder, session)
    found = find.of_project([tmp_path / "bakery", tmp_path / "rye"])
    assert sorted(named(found)) == [one for session in ("below", "own", "tree") for one in family(host, session)]
    assert next(one.folder for one in found if one.session == "below") == str(tmp_path / "bakery/back room")


@pytest.mark.parametrize("host", HOSTS)
def test_a_session_is_found_with_or_without_its_path(tmp_path, host):
    path = leave(host, tmp_path / "bakery", "own")
    leave(host, tmp_path / "bakery", "other")
    assert named(find.of_session(host, "own", path)) == named(find.of_session(host, "own")) == family(host, "own")
    assert find.of_session(host, "*") == find.of_session(host, "missing", tmp_path / "gone") == []


@pytest.mark.parametrize(
    ("host", "variable"),
    {
        "claude": "CLAUDE_CONFIG_DIR",
        "codex": "CODEX_HOME",
        "gemini": "GEMINI_CLI_HOME",
        "copilot": "COPILOT_HOME",
        "opencode": "XDG_DATA_HOME",
    }.items(),
)
def test_a_hosts_variable_moves_its_folder(tmp_path, monkeypatch, host, variable):
    leave(host, tmp_path / "bakery", "own", tmp_path / "moved")
    assert find.of_project([tmp_path / "bakery"]) == []
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    assert named(find.of_project([tmp_path / "bakery"])) == family(host, "own")


@pytest.mark.skipif("os.name == 'nt'", reason="a link needs a privilege")
@pytest.mark.parametrize("host", HOSTS)
def test_a_project_is_found_through_a_link(tmp_path, host):
    leave(host, tmp_path / "bakery", "own")
    (tmp_path / "link").symlink_to(tmp_path / "bakery")
    assert named(find.of_project([tmp_path / "link"])) == family(host, "own")


def test_an_old_gemini_folder_is_known_by_its_hash_and_a_resumed_document_counts_once(tmp_path):
    chats = Path.home() / ".gemini/tmp" / sha256(bytes(tmp_path)).hexdigest() / "chats"
    write(chats / "session-1.json", {"sessionId": "old", "messages": []})
    write(chats / "session-2.json", {"sessionId": "resumed", "messages": []})
    write(chats / "session-2.jsonl", {"sessionId": "resumed", "projectHash": ""})
    assert [found.path.name for found in find.of_project([tmp_path])] == ["session-1.json", "session-2.jsonl"]


def test_an_old_copilot_session_is_placed_by_the_file_beside_it(tmp_path):
    events = write(Path.home() / ".copilot/session-state/old/events.jsonl", {"type": "session.start", "data": {}})
    events.with_name("workspace.yaml").write_text(f"id: old\ncwd: {tmp_path}\n")
    assert named(find.of_project([tmp_path])) == family("copilot", "old")
