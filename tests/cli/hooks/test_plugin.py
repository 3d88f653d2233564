import pytest


@pytest.mark.parametrize("name", ["claude", "codex", "copilot"])
def test_status_does_not_ask_to_connect_a_host_that_has_the_plugin(name, host_named, handoff_here, tmp_path):
    host_named(name).start(env={"CLAUDE_PLUGIN_ROOT": str(tmp_path)})
    status = handoff_here("status").stdout
    assert f"{name:<9} through the plugin; hooks last ran: start " in status
    assert "handoff connect" not in status


def test_a_hook_from_settings_is_not_taken_for_the_plugins(host_named, handoff_here):
    host_named("claude").start()
    assert "plugin;" not in handoff_here("status").stdout


def test_a_connected_host_shows_as_connected_though_it_has_the_plugin(host_named, handoff_here, tmp_path):
    host_named("claude").start(env={"CLAUDE_PLUGIN_ROOT": str(tmp_path)})
    handoff_here("connect", "claude", "--as", "operator")
    assert "claude    connected; hooks last ran: start " in handoff_here("status").stdout
