import shutil
import sqlite3
from base64 import b64decode, b64encode
from contextlib import closing
from pathlib import Path

import pytest

from handoff_ledger import Refused, Workspace
from ledger.format.checkpoints import sign_checkpoint
from ledger.format.events import sign_event
from ledger.format.merkle import Edge
from ledger.format.notes import Signer
from ledger.keys.keyring import Keyring
from ledger.remotes.interface import Outgoing, Push
from ledger.remotes.opening import open_remote
from ledger.store.database import Store


def ids(work):
    return {event["id"] for event in work.log()}


def chain_of(work):
    return work.home.last_at(work.layout.database).chain


def newest_file(work, url, suffix):
    return max((Path(url) / "chains" / chain_of(work)).glob(f"*/*.{suffix}"))


def without_line(data, words):
    return b"".join(line for line in data.splitlines(keepends=True) if words not in line)


DAMAGE = {
    "an event is dropped": ("notes", lambda data: b"".join(data.splitlines(keepends=True)[1:]), "dropped"),
    "the last event is dropped": ("notes", lambda data: b"".join(data.splitlines(keepends=True)[:-1]), "dropped"),
    "a note is altered": ("notes", lambda data: data.replace(b"claim", b"order", 1), "altered"),
    "a body is altered": ("bodies", lambda data: data.replace(b"high water", b"low water"), "altered"),
    "a body is withheld": ("bodies", lambda data: without_line(data, b"high water"), "withheld"),
    "a checkpoint is cut": ("checkpoint", lambda data: data[:50], "altered"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_nothing_of_it_is_stored_and_a_resend_mends_it(operator, claude, laptop, folder_url, damage):
    suffix, change, kind = DAMAGE[damage]
    for text in ("Tides are cached", "The table gives high water", "Times are UTC"):
        claude.claim(text)
    operator.sync()
    file, before = newest_file(operator, folder_url, suffix), ids(laptop)
    file.write_bytes(change(file.read_bytes()))

    synced = laptop.sync()

    assert [fault.kind for fault in synced.faults] == [kind]
    assert synced.text.startswith("The sync is incomplete. Remote origin ")
    assert ids(laptop) == before and laptop.verify().intact
    assert laptop.remotes()[0]["faults"] == [synced.faults[0].message]
    operator.sync(resend=True)
    assert laptop.sync().complete and ids(laptop) == ids(operator)


@pytest.mark.parametrize("signer", ["the event", "the checkpoint"])
def test_a_signature_by_another_key_is_caught(operator, claude, laptop, folder_url, root, tmp_path, signer):
    claim, before = claude.claim("Tides are cached"), ids(laptop)
    with closing(Store.for_reading(operator.layout.database)) as store:
        ledger, events = store.ledger_id(), list(store.select("WHERE chain = ? ORDER BY seq", chain_of(operator)))
    assert events[-1].id == claim.id
    machine = Signer("machine")
    if signer == "the event":
        # Even a true checkpoint does not vouch for an event's own signature.
        machine = Keyring(operator.home.keys_folder(ledger)).find("machine")
        true = events[-1]
        altered = sign_event(Signer("claude"), true.header, true.body, true.salt)
        events[-1] = type(true)(_with_key_id_of(true.note, altered.note), true.header, true.body, true.salt)
    _push(events, machine, ledger, folder_url, root, tmp_path)

    (fault,) = laptop.sync().faults

    assert fault.kind == "forged" and ("signature" if signer == "the event" else "checkpoint") in fault.message
    assert ids(laptop) == before


BROKEN_RULES = {
    "clock": ({"clock": 1000}, "forged", "which does not fit its place."),
    "ledger": ({"ledger": "ab" * 32}, "other_ledger", "of another ledger."),
    "parent": ({"seen": ["ab" * 32]}, "withheld", "had seen it."),
    "signer": ({"actor": "gemini"}, "forged", "the key that signed it is not gemini's key on this chain."),
    "body": ({"body": b"[]"}, "forged", "whose body is not valid."),
}


@pytest.mark.parametrize("rule", BROKEN_RULES)
def test_a_signed_event_that_breaks_a_rule_is_refused(operator, claude, laptop, folder_url, root, tmp_path, rule):
    fields, kind, ending = BROKEN_RULES[rule]
    claude.claim("Tides are cached")
    before = ids(laptop)
    with closing(Store.for_reading(operator.layout.database)) as store:
        ledger, events = store.ledger_id(), list(store.select("WHERE chain = ? ORDER BY seq", chain_of(operator)))
    keyring, header = Keyring(operator.home.keys_folder(ledger)), events[-1].header | fields
    body = fields.get("body", events[-1].body)
    events[-1] = sign_event(keyring.obtain(header["actor"]), header, body, events[-1].salt)
    _push(events, keyring.find("machine"), ledger, folder_url, root, tmp_path)

    (fault,) = laptop.sync().faults

    assert fault.kind == kind and fault.message.endswith(ending) and events[-1].id[:8] in fault.message
    assert ids(laptop) == before


def _push(events, machine, ledger, url, root, tmp_path):
    edge = Edge()
    for event in events:
        edge.add(bytes.fromhex(event.id))
    checkpoint = sign_checkpoint(machine, ledger, events[0].chain, edge.size, edge.root())
    with closing(open_remote(url, ledger, root, tmp_path / "cache")) as remote:
        remote.push([Push(checkpoint.chain, map(Outgoing, events), checkpoint)])


def _with_key_id_of(true, other):
    text, _, signature = other.rpartition(b" ")
    return text + b" " + b64encode(b64decode(true.rpartition(b" ")[2])[:4] + b64decode(signature)[4:]) + b"\n"


def test_a_chain_that_another_had_seen_cannot_be_withheld(operator, claude, laptop, folder_url, join):
    reader = join("reader", folder_url)
    laptop.claim("The laptop saw a spring tide")
    laptop.sync()
    operator.sync()
    claude.claim("Which the desk has now read")
    operator.sync()
    newest_file(laptop, folder_url, "checkpoint").unlink()
    before = ids(reader)

    assert [fault.kind for fault in reader.sync().faults] == ["withheld"]
    assert ids(reader) == before and reader.verify().intact


def test_a_rollback_is_named_and_what_was_lost_is_sent_again(operator, claude, laptop, folder_url, tmp_path):
    older = shutil.copytree(folder_url, tmp_path / "older")
    claim = claude.claim("Tides are cached")
    operator.sync()
    shutil.rmtree(folder_url)
    shutil.copytree(older, folder_url)

    assert "Remote team was rolled back" in operator.verify().text
    assert [fault.kind for fault in operator.sync().faults] == ["rolled_back"]
    assert operator.sync().complete and laptop.sync().complete and claim.id in ids(laptop)


def test_another_ledger_is_neither_read_nor_written(operator, folder_url, tmp_path, join):
    with Workspace.init(tmp_path / "other", agent="operator") as other:
        other.add_remote("team", folder_url)
        other.sync()
        theirs = ids(other)
    operator.add_remote("team", folder_url)

    synced = operator.sync()

    assert ([fault.kind for fault in synced.faults], synced.received, synced.sent) == (["other_ledger"], 0, 0)
    assert ids(join("reader", folder_url)) == theirs
    shutil.copytree(operator.root, tmp_path / "clone", ignore=shutil.ignore_patterns("ledger.db*", "local"))
    with pytest.raises(Refused, match="holds another ledger"):
        join("clone", None)
    assert not (tmp_path / "clone/.handoff/ledger.db").exists()


def test_both_sides_of_a_fork_are_kept_until_the_operator_accepts_them(operator, laptop, tmp_path):
    laptop.close()
    for folder in (laptop.root, laptop.home.folder):
        shutil.copytree(folder, f"{folder}-snapshot")
    first = laptop.claim("Written before the machine was restored")
    laptop.sync()
    laptop.close()
    for folder in (laptop.root, laptop.home.folder):
        shutil.rmtree(folder)
        shutil.move(f"{folder}-snapshot", folder)
    assert laptop.verify(offline=True).intact
    assert [problem.kind for problem in laptop.verify().problems] == ["rolled_back"]
    second = laptop.claim("Written after")
    assert [problem.kind for problem in laptop.verify().problems] == ["rewritten"]

    for work in (laptop, operator):
        assert [fault.kind for fault in work.sync().faults] == ["fork"]
        assert {first.id, second.id} <= ids(work)
        assert [problem.kind for problem in work.verify().problems] == ["fork"]
    operator.repair()
    laptop.claim("On a new chain")
    for work in (operator, laptop, operator):
        assert work.sync().complete
    assert ids(operator) == ids(laptop) and operator.verify().intact and laptop.verify().intact


def test_repair_draws_on_a_remote_when_the_spare_copy_is_gone_too(operator, claude, url):
    claim = claude.claim("Tides are cached")
    operator.add_remote("team", url)
    operator.sync()
    shutil.rmtree(operator.home.spare(operator.layout.ledger_id).folder)
    assert (operator.verify(offline=True).status, operator.verify().status) == ("unanchored", "intact")
    with closing(sqlite3.connect(operator.layout.database)) as db:
        db.executescript("DROP TRIGGER events_no_delete; DELETE FROM events WHERE type = 'claim'")

    assert operator.repair("team")["whole"]
    assert claim.id in ids(operator) and operator.verify().intact
