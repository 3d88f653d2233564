"""One bad object on a remote locks nobody out, and the printed remedy ends the trouble."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from handoff_ledger import Refused
from ledger.format.checkpoints import sign_checkpoint
from ledger.format.events import MAX_ATTACHMENT_BYTES, MAX_BODY_BYTES, MAX_NOTE_BYTES, sign_event
from ledger.format.notes import Signer
from ledger.keys.keyring import Keyring
from ledger.remotes import batches, git_cache
from ledger.remotes.interface import MAX_EVENT_BYTES, MAX_FILE_BYTES, Push
from ledger.remotes.opening import open_remote
from ledger.store.database import Store
from tests.ledger.remotes.strands import all_bytes, git
from tests.workspace.proofs.test_cosigned import ACCEPTED, resigned
from tests.workspace.sharing.test_false_remotes import _push, chain_of, ids

HIGH = "0000000999-0000000000000000.checkpoint"


@pytest.fixture
def share(operator, claude):
    """Push to a remote twice. Returns the ids that the first checkpoint covers."""

    def run(url):
        claude.claim("First fact")
        operator.add_remote("team", url)
        operator.sync()
        first = ids(operator)
        claude.claim("Second fact")
        operator.sync()
        return first

    return run


def shelf_of(work, url):
    return Path(url, "chains", chain_of(work), "0000000000")


def newest(shelf, suffix):
    return max(shelf.glob(f"0*.{suffix}"))


def sql(url, statement, *values):
    with pytest.importorskip("psycopg").connect(url) as connection:
        connection.execute(statement, values or None)


def put_checkpoint(url, strand, size, note, tmp_path):
    path = f"{size // 1000 * 1000:010}/{size:010}-{'f' * 16}.checkpoint"
    if url.startswith("postgres"):
        sql(url, "INSERT INTO handoff.strands VALUES (%s) ON CONFLICT DO NOTHING", strand)
        sql(url, "INSERT INTO handoff.checkpoints VALUES (%s, %s, %s)", strand, size, note.decode())
    elif url.endswith(".git"):
        put_in_git(url, f"refs/handoff/chains/{strand}", path, lambda file: file.write_bytes(note), tmp_path)
    else:
        (file := Path(url, "chains", strand, path)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(note)


def put_in_git(url, ref, path, write, tmp_path):
    tree = tmp_path / os.urandom(4).hex()
    git(tmp_path, "init", tree)
    if git(url, "for-each-ref", ref):
        git(tree, "pull", url, ref)
    (tree / path).parent.mkdir(exist_ok=True)
    write(tree / path)
    git(tree, "-c", "core.compression=1", "add", "--all")
    git(tree, "commit", "-m", "Junk")
    git(tree, "push", url, f"HEAD:{ref}")


def swell(file):
    file.touch()
    os.truncate(file, MAX_FILE_BYTES + 1)


def into_folder(file):
    file.unlink()
    (file / "inside").mkdir(parents=True)


def into_file(folder):
    shutil.rmtree(folder)
    folder.write_text("junk")


def cut(file):
    file.write_bytes(file.read_bytes()[:100])


def unreadable(file):
    file.unlink(missing_ok=True)
    file.symlink_to(file)  # unlike a mode, a loop stops root too


@pytest.mark.slow
def test_junk_checkpoints_stop_neither_a_join_nor_a_push_and_a_resend_clears_them(
    operator, claude, share, url, join, tmp_path
):
    share(url)
    chain, ledger, true = chain_of(operator), operator.layout.ledger_id, operator.checkpoint()["text"].encode()
    for strand, size, note in [
        (chain, 999, b"junk\n"),
        (chain, 998, true),
        (chain, 997, sign_checkpoint(Signer("machine"), ledger, chain, 997, bytes(32)).note),
        (chain, 5000, b""),
        ("ab" * 16, 4, true),
    ]:
        put_checkpoint(url, strand, size, note, tmp_path)
    claude.claim("Third fact")

    assert (synced := operator.sync()).complete and synced.sent == 1 and "And 2 more" in synced.text
    assert (verdict := operator.verify()).intact and "Passed over on remote team" in verdict.text
    newcomer = join("newcomer", url)
    assert newcomer.joined.complete and ids(newcomer) == ids(operator)
    assert "handoff sync --resend" in newcomer.joined.text and newcomer.sync(resend=True).complete
    assert operator.sync().text == "team: up to date."


HARMLESS = {
    "a huge checkpoint": lambda shelf: swell(shelf / HIGH),
    "an unreadable checkpoint": lambda shelf: unreadable(shelf / HIGH),
    "a folder as a checkpoint": lambda shelf: (shelf / HIGH).mkdir(),
    "a name that is not text": lambda shelf: (shelf / HIGH.replace(".", " \x1b[2J.")).write_text("x"),
    "junk notes": lambda shelf: (shelf / f"0000000000-0000000999-{'0' * 16}.notes").write_bytes(os.urandom(999)),
    "huge bodies": lambda shelf: swell(shelf / f"0000000000-0000000999-{'0' * 16}-00000000.bodies"),
    "a file as a chain": lambda shelf: (shelf.parent.parent / ("ab" * 16)).write_text("junk"),
    "a damaged marker": lambda shelf: (shelf.parents[2] / "handoff-ledger").write_text(""),
    "a huge marker": lambda shelf: swell(shelf.parents[2] / "handoff-ledger"),
    "only conflict copies": lambda shelf: [
        file.rename(file.with_stem(f"{file.stem} (Ana's conflicted copy)")) for file in list(shelf.iterdir())
    ],
}


@pytest.mark.parametrize("junk", HARMLESS)
def test_junk_that_hides_no_event_fails_nothing(operator, claude, share, folder_url, join, junk):
    share(folder_url)
    HARMLESS[junk](shelf_of(operator, folder_url))
    newcomer = join("newcomer", folder_url)
    assert newcomer.joined.complete and ids(newcomer) == ids(operator) and "\x1b" not in newcomer.joined.text
    if junk == "huge bodies":
        assert "-00000000.bodies is over the limit of 128 MiB" in newcomer.joined.text
        assert newcomer.sync().text == "origin: up to date."
    claude.claim("Third fact")
    assert operator.sync().complete and newcomer.sync().received == 1


@pytest.mark.parametrize("suffix", ["checkpoint", "notes", "bodies"])
@pytest.mark.parametrize("damage", [cut, swell, into_folder, unreadable])
def test_a_join_takes_what_comes_before_the_damage_and_a_resend_brings_the_rest(
    operator, share, folder_url, join, suffix, damage
):
    first = share(folder_url)
    damage(file := newest(shelf_of(operator, folder_url), suffix))

    newcomer = join("newcomer", folder_url)

    assert ids(newcomer) == first and not newcomer.joined.complete and newcomer.verify().intact
    if damage is swell:
        assert f"{file.name} is over the limit" in newcomer.joined.text
    assert operator.sync(resend=True).complete
    assert newcomer.sync().complete and ids(newcomer) == ids(operator)


@pytest.mark.parametrize(
    "damage",
    [
        lambda shelf: into_file(shelf.parents[1]),
        lambda shelf: into_file(shelf),
        lambda shelf: swell(newest(shelf, "bodies")),
        lambda shelf: (file := newest(shelf, "bodies")).write_bytes(file.read_bytes().splitlines(keepends=True)[0]),
    ],
)
def test_a_resend_mends_a_remote_that_has_nothing_usable(operator, folder_url, join, damage):
    operator.add_remote("team", folder_url)
    operator.sync()
    damage(shelf_of(operator, folder_url))
    with pytest.raises(Refused, match="Nothing was stored"):
        join("newcomer", folder_url)
    operator.sync(resend=True)
    assert operator.sync().complete and ids(join("newcomer", folder_url)) == ids(operator)


def test_a_resend_from_a_copy_that_lacks_the_events_keeps_their_checkpoint(operator, share, folder_url, join):
    share(folder_url)
    late = newest(shelf_of(operator, folder_url), "notes")
    data = late.read_bytes()
    late.unlink()
    newcomer = join("newcomer", folder_url)
    assert [fault.kind for fault in newcomer.sync(resend=True).faults] == ["dropped"]
    late.write_bytes(data)
    assert newcomer.sync().complete and ids(newcomer) == ids(operator)


def test_chains_that_saw_damaged_events_are_taken_as_far_as_they_are_sound(operator, claude, laptop, folder_url, join):
    sound = ids(operator)
    for number in range(3):
        laptop.claim(f"Laptop {number}")
        laptop.sync()
        if not number:
            early = newest(shelf_of(laptop, folder_url), "bodies")
        operator.sync()
        claude.claim(f"Desk {number}")
        operator.sync()
        laptop.sync()
    cut(early)
    newcomer = join("newcomer", folder_url)
    assert ids(newcomer) == sound and newcomer.verify().intact


@pytest.mark.slow
def test_what_a_revoked_machine_pushes_locks_nobody_out(operator, claude, share, url, join, root, tmp_path):
    share(url)
    thief = join("thief", url)
    thief.claim("While still trusted")
    thief.sync()
    operator.sync()
    ledger, chain = operator.layout.ledger_id, chain_of(thief)
    machine = Keyring(thief.home.keys_folder(ledger)).find("machine")
    operator.admit(operator.keys()["waiting"][0]["id"])
    operator.revoke_key(f"machine+{machine.verifier.key_id.hex()}", why="Stolen")
    claude.claim("After the revocation")
    operator.sync()
    thief.claim("A history of its own")
    with closing(Store.for_reading(thief.layout.database)) as store:
        events = list(store.select("WHERE chain = ? ORDER BY seq", chain))
    events[-1] = sign_event(Signer("operator"), events[-1].header | {"actor": "operator"}, b"{}", bytes(16))
    _push(events, machine, ledger, url, root, tmp_path)
    with closing(open_remote(url, ledger, root, tmp_path / "cache")) as remote:
        remote.push([Push(f"{chain}-{'0' * 16}", [], sign_checkpoint(machine, ledger, chain, 2, bytes(32)))])

    newcomer = join("newcomer", url)

    assert ids(newcomer) == ids(operator) and "forged" in [fault.kind for fault in newcomer.joined.faults]
    assert (verdict := operator.verify()).intact and "whose machine is revoked" in verdict.text
    assert operator.sync(resend=True).complete and newcomer.sync().text == "origin: up to date."


def test_a_cosigned_checkpoint_is_the_same_checkpoint(operator, claude, share, url, join, tmp_path):
    share(url)
    true = operator.checkpoint()["text"]
    for name in ("a witness after", "a witness before"):
        note = resigned(true, ACCEPTED[name]).encode()
        put_checkpoint(url, chain_of(operator), len(ids(operator)), note, tmp_path)
        assert operator.sync().text == "team: up to date." and operator.verify().intact
        assert join(name, url).checkpoint()["text"] == true


def test_a_redaction_reaches_conflict_copies_and_names_a_file_that_it_cannot_read(operator, claude, share, folder_url):
    share(folder_url)
    secret = claude.claim("The gate code is heron-lantern")
    operator.sync()
    file = newest(shelf_of(operator, folder_url), "bodies")
    shutil.copy(file, file.with_stem(f"{file.stem} 2"))
    swell(huge := file.with_stem(f"{file.stem} 3"))
    operator.redact(secret, why="A secret")
    assert f"may still hold redacted text. {huge}" in operator.sync().text
    huge.unlink()
    assert not any(b"heron-lantern" in data for data in all_bytes(Path(folder_url)).values())
    assert operator.sync().complete


def test_the_owner_s_resend_mends_oversize_and_altered_rows(operator, share, postgres_url, join, monkeypatch):
    first = share(postgres_url)
    for limit in ("MAX_EVENT_BYTES", "MAX_FILE_BYTES"):
        monkeypatch.setattr(f"ledger.remotes.postgres.{limit}", 1 << 20)
    second = "WHERE body LIKE '%%Second fact%%'"
    sql(postgres_url, f"UPDATE handoff.bodies SET body = repeat('x', %s) {second}", 1 << 20)
    newcomer = join("newcomer", postgres_url)
    assert ids(newcomer) == first and "and seq 3 is over the limit of 1 MiB" in newcomer.joined.text
    sql(postgres_url, "UPDATE handoff.events SET note = 'junk' WHERE seq = 3")
    assert operator.sync(resend=True).complete and newcomer.sync().complete and ids(newcomer) == ids(operator)


@pytest.mark.slow
def test_a_huge_file_in_git_is_never_fetched(operator, claude, share, git_url, join, tmp_path, monkeypatch):
    share(git_url)
    monkeypatch.setattr(git_cache, "MAX_FILE_BYTES", 1 << 20)
    monkeypatch.setitem(git_cache._MEMORY_LIMIT, "GIT_ALLOC_LIMIT", "4m")
    ref = f"refs/handoff/chains/{chain_of(operator)}"
    put_in_git(git_url, ref, f"0000000000/{HIGH}", lambda file: file.write_bytes(os.urandom(5 << 20)), tmp_path)
    newcomer = join("newcomer", git_url)
    assert ids(newcomer) == ids(operator) and f"{HIGH} is over the limit" in newcomer.joined.text
    secret = claude.claim("The gate code is heron-lantern")
    assert operator.sync(resend=True).complete and newcomer.sync().received == 1
    caches = [next((work.layout.local / "remotes").glob("*.git")) for work in (operator, newcomer)]
    assert sum(map(len, all_bytes(caches[1]).values())) < 100_000
    operator.redact(secret, why="A secret")
    assert operator.sync().complete and newcomer.sync().complete
    assert not any("heron-lantern" in git(cache, "cat-file", "--batch", "--batch-all-objects") for cache in caches)


def test_a_folder_with_too_many_entries_is_named(operator, share, folder_url, monkeypatch):
    share(folder_url)
    monkeypatch.setattr(batches, "MAX_NAMES", 5)
    assert "0000000000 has more entries than the limit of 5" in operator.verify().text


def test_the_largest_batch_that_a_writer_can_make_is_within_the_limits():
    assert MAX_NOTE_BYTES + MAX_BODY_BYTES + MAX_ATTACHMENT_BYTES <= MAX_EVENT_BYTES
    assert (batches.BATCH_BYTES + MAX_EVENT_BYTES) * 4 / 3 + 2 * MAX_NOTE_BYTES < MAX_FILE_BYTES
