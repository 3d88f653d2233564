import pytest

from handoff_ledger import Refused
from handoff_ledger.config import Config

LEDGER = "a" * 64


@pytest.fixture
def config(tmp_path):
    def read(text):
        (tmp_path / "config.toml").write_text(text)
        return Config(tmp_path / "config.toml")

    return read


@pytest.mark.parametrize("remotes", ["remotes = 3", "[remotes]\nteam = 3", '[remotes]\n"No name" = "/mnt"'])
def test_bad_remotes_stop_only_what_needs_them(config, tmp_path, remotes):
    settings = config(f'ledger = "{LEDGER}"\n{remotes}')
    assert (settings.ledger, settings.folder("tasks", tmp_path)) == (LEDGER, ".handoff/tasks")
    with pytest.raises(Refused, match=r"The remotes in .* are not valid"):
        settings.remotes()


@pytest.mark.parametrize("value", ["3", "[]", '"a\\u0000b"', '"../out"', '".git/hooks"'])
def test_a_bad_folder_is_named(config, tmp_path, value):
    settings = config(f'[folders]\nhandoffs = "notes"\ntasks = {value}')
    assert settings.folder("handoffs", tmp_path) == "notes"
    with pytest.raises(Refused, match="The tasks folder"):
        settings.folder("tasks", tmp_path)


def test_folders_must_be_a_table(config, tmp_path):
    with pytest.raises(Refused, match="The handoffs folder"):
        config("folders = 3").folder("handoffs", tmp_path)


@pytest.mark.parametrize("ledger", ["3", '"../x"', f'"{LEDGER}\\n"'])
def test_a_ledger_id_that_is_not_one_counts_as_none(config, ledger):
    assert config(f"ledger = {ledger}").ledger is None


@pytest.mark.parametrize("sync", ["true", '{hooks = "yes"}', "{hooks = 1}", "{hooks = false}", "{}"])
def test_hooks_sync_only_when_set_to_true(config, sync):
    assert config('sync = {hooks = true}\n[remotes]\nteam = "/mnt"').syncs_in_hooks
    assert not config(f'sync = {sync}\n[remotes]\nteam = "/mnt"').syncs_in_hooks
