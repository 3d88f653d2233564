from itertools import pairwise

import pytest

from ledger.errors import Unavailable
from ledger.remotes.folder import _Folder
from tests.ledger.remotes.strands import Chain, all_bytes, git


def commit(root):
    git(root, "add", "--all")
    git(root, "commit", "--allow-empty", "-m", "Events")


@pytest.mark.parametrize("shared_start", [0, 4])
def test_two_branches_that_add_relay_and_erase_events_merge_with_no_conflict(connect, root, shared_start):
    git(root, "init")
    git(root, "config", "core.autocrlf", "true")
    (root / ".gitattributes").write_text("* text eol=crlf\n")
    remote, relayed, same = connect("events"), Chain(1, 12), Chain(2, 3)
    own = {"left": Chain(3, 2), "right": Chain(4, 2)}
    if shared_start:
        remote.push([relayed.push(0, shared_start)])
    commit(root)
    for branch, length, erased in [("left", 12, 2), ("right", 7, 3)]:
        git(root, "switch", "--create", branch, "main")
        remote.push([relayed.push(shared_start, length), same.push(0, 3), own[branch].push(0, 2)])
        remote.erase([relayed.erasure(1), relayed.erasure(erased), same.erasure(erased - 2)])
        commit(root)
    git(root, "merge", "left")
    git(root, "clone", "--config", "core.autocrlf=true", ".", "../clone")
    clone = connect("../clone/events")
    assert not any(b"\r" in data for data in all_bytes(root.parent / "clone/events/chains" / relayed.id).values())
    assert clone.checkpoints() == {c.id: c.checkpoint(len(c.events)).note for c in [relayed, same, *own.values()]}
    assert [event.note for event in clone.fetch(relayed.id)] == [event.note for event in relayed.expected(0, 12)]
    assert list(clone.fetch(relayed.id, 4)) == relayed.expected(4, 12)
    clone.erase([relayed.erasure(seq) for seq in (1, 2, 3)])
    assert [event.seq for event in clone.fetch(relayed.id) if event.body is None] == [1, 2, 3]
    assert not any(b"secret-1-2." in data for data in all_bytes(root.parent / "clone/events").values())


def test_converted_line_endings_and_stray_files_change_nothing(connect, root):
    chain, remote = Chain(1, 7), connect("events")
    remote.push([chain.push(0, 7)])
    for path, data in all_bytes(root).items():
        path.write_bytes(data.replace(b"\n", b"\r\n"))
        (path.parent / ".DS_Store").write_bytes(b"\xff")
    assert remote.ledger() == chain.ledger
    assert remote.checkpoints() == {chain.id: chain.checkpoint(7).note}
    assert list(remote.fetch(chain.id)) == chain.expected(0, 7)


def test_ten_new_events_touch_no_earlier_shelf(connect, monkeypatch):
    chain, remote = Chain(1, 1020), connect("events")
    remote.push([chain.push(0, 1010)])
    touched = set()
    for name in ("names", "read", "write"):
        real = getattr(_Folder, name)
        monkeypatch.setattr(_Folder, name, lambda *given, real=real: touched.add(given[1][:10]) or real(*given))
    remote.checkpoints()
    remote.push([chain.push(1010, 1020)])
    assert list(remote.fetch(chain.id, 1010)) == chain.expected(1010, 1020)
    assert {name for name in touched if name.isdigit()} == {"0000001000"}


def test_a_drive_that_is_not_mounted_is_not_an_empty_remote(connect, tmp_path):
    with pytest.raises(Unavailable, match="out of reach"):
        connect(str(tmp_path / "mount/ledger")).checkpoints()


@pytest.mark.parametrize("cuts", [[0, 7], [0, 3, 7]])
def test_sending_a_strand_again_mends_altered_bodies_and_lost_notes(connect, root, cuts):
    chain, remote = Chain(1, 7), connect("events")
    for start, end in pairwise(cuts):
        remote.push([chain.push(start, end)])
    for path in root.rglob("*.bodies"):
        path.write_bytes(path.read_bytes().replace(b"secret", b"forged"))
    assert b"forged" in next(remote.fetch(chain.id)).body
    max(root.rglob("*.notes")).unlink()
    remote.push([chain.push(0, 7)])
    assert list(remote.fetch(chain.id)) == chain.expected(0, 7)
