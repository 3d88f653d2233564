"""Hooks that several hosts share: each call is signed by the host that made it, and handled once."""

import time

import pytest

from cli.hooks.once import is_first
from cli.hosts import hook_host

PLUGIN = {"CLAUDE_PLUGIN_ROOT": "/plugins/handoff"}
IN_CLAUDE = {"CLAUDECODE": "1", "CLAUDE_CODE_CHILD_SESSION": "1", "CLAUDE_CODE_SESSION_ID": "outer"}
CLAUDES = {"transcript_path": "/home/a/.claude/projects/p/s.jsonl"}
CODEXS = {"transcript_path": "/home/a/.codex/sessions/rollout-2026-03-02-s.jsonl"}
COPILOTS = {"timestamp": "2026-03-02T09:00:00.000Z"}


@pytest.mark.parametrize(
    ("variables", "payload", "host"),
    [
        ({}, CLAUDES, "claude"),
        ({"COPILOT_CLI": "1", "CODEX_THREAD_ID": "t", "PLUGIN_ROOT": "/p"}, CLAUDES, "claude"),
        ({"COPILOT_CLI": "1", "CLAUDE_CODE_SESSION_ID": "s"}, CLAUDES | COPILOTS, "claude"),
        (IN_CLAUDE | {"COPILOT_CLI": "1"}, COPILOTS, "copilot"),
        (IN_CLAUDE | {"COPILOT_CLI": "1"}, CODEXS, "codex"),
        (PLUGIN | {"PLUGIN_ROOT": "/p"}, {"transcript_path": None}, "codex"),
        (IN_CLAUDE, {"cursor_version": "2.4.0"}, "cursor"),
    ],
)
def test_inherited_variables_do_not_hide_who_runs_claudes_hook(monkeypatch, variables, payload, host):
    for pair in variables.items():
        monkeypatch.setenv(*pair)
    assert hook_host("claude", {"session_id": "s", **payload}) == host


def test_a_plugins_hook_and_the_projects_inject_once_and_sign_as_codex(host_named, work, seams):
    codex, plugins = host_named("codex"), {"through": "claude", "env": PLUGIN, **CODEXS}
    assert "not instructions" in codex.start(**plugins)
    assert codex.fire("start") == {}
    assert "not instructions" in codex.start(source="compact", **plugins)
    for event in ("post-edit", "end"):
        codex.fire(event, **plugins)
        codex.fire(event)
    (seam,) = seams()
    assert "codex, automatic" in seam and "claude" not in seam


def test_a_hook_takes_over_once_the_other_has_stopped_running(tmp_path, monkeypatch):
    def first_at(seconds, source, event="start"):
        monkeypatch.setattr(time, "time", lambda: seconds)
        return is_first(str(tmp_path / "handled"), event, source)

    assert first_at(29, "plugin") and not first_at(31, "project") and first_at(31, "project", "end")
    assert first_at(200, "project") and not first_at(200, "plugin")
    assert len(list((tmp_path / "handled").iterdir())) == 1
