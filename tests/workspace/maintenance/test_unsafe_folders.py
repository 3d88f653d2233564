from types import SimpleNamespace

import psutil
import pytest

from handoff_ledger import Workspace


@pytest.mark.parametrize(
    ("folder", "beside", "service"),
    [
        ("Dropbox (Harbour Ltd)/code", None, "Dropbox"),
        ("OneDrive - Harbour Ltd/Documents/code", None, "OneDrive"),
        ("Library/CloudStorage/Box-Box/code", None, "a cloud storage app"),
        ("Documents/code", "Library/Mobile Documents/com~apple~CloudDocs/Documents", "iCloud Drive"),
        ("work/code", "work/.stfolder", "Syncthing"),
        ("Documents/code", None, None),
        ("Dropbox-client/code", None, None),
    ],
)
def test_a_synced_folder_gets_one_warning(tmp_path, folder, beside, service):
    if beside:
        (tmp_path / beside).mkdir(parents=True)
    with Workspace.init(tmp_path / folder) as work:
        first, second = work.folder_warning(), work.folder_warning()
    assert second is None
    assert f"that {service} syncs" in first if service else first is None


@pytest.mark.parametrize(
    ("outer", "inner", "warns"), [("ext4", "nfs4", 1), ("ext4", "fuse.sshfs", 1), ("nfs", "xfs", 0)]
)
def test_the_nearest_mount_decides(operator, root, monkeypatch, outer, inner, warns):
    mounts = [(root, inner), (root.parent, outer), (root.with_name("tide"), "cifs")]
    table = [SimpleNamespace(mountpoint=str(point), fstype=kind, opts="rw") for point, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    assert (operator.folder_warning() or "").count(f"on a network file system ({inner})") == warns


def test_the_command_warns_at_init_and_at_the_first_write_after_a_move(handoff_here, tmp_path):
    (project := tmp_path / "OneDrive/code").mkdir(parents=True)
    assert "OneDrive syncs" in handoff_here("init", cwd=project).stderr
    assert not handoff_here("claim", "One", "--as", "claude", cwd=project).stderr
    project = project.parent.rename(tmp_path / "Dropbox") / "code"
    assert "Dropbox syncs" in handoff_here("note", "Two", "--as", "claude", cwd=project).stderr
    assert not handoff_here("note", "Three", "--as", "claude", cwd=project).stderr
    assert "Dropbox syncs" in handoff_here("status", cwd=project).stdout


def test_a_system_that_cannot_list_its_drives_gets_no_warning(operator, monkeypatch):
    def refuse(all):
        raise OSError("no drives")

    monkeypatch.setattr(psutil, "disk_partitions", refuse)
    assert operator.folder_warning() is None
