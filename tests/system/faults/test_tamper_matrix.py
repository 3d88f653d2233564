"""Each tampering, as the operator's `verify` sees it: caught and rightly named, or harmless to all that is seen."""

import base64
import random
import re
import shutil
import sqlite3
from contextlib import suppress
from hashlib import sha256

import orjson
import pytest

from handoff_ledger import HandoffError, Workspace
from ledger.format.merkle import leaf_hash
from ledger.format.notes import Signer
from ledger.home import Home
from projections.documents import catalog
from tests.ledger.copies import Copy
from tests.system.faults import mutations
from tests.system.faults.mutations import altered, change_row, outcome, resealed
from tests.system.faults.scene import kinds

HARMLESS = "changed nothing seen"
# What a change to a column is called. A table stands for its columns that are not listed.
NAMES = {
    "events": "index",
    "events.seq": "reordered",
    "events.clock": "reordered",
    "events.note": "altered",
    "events.body": "body_altered",
    "events.salt": "body_altered",
    "attachments": "attachment_altered",
    "attachments.commitment": "attachment_missing",
    "attachments.event": "attachment_stray",
    "checkpoints": "checkpoint",
    **dict.fromkeys(("heads", "tree", "replay", "records", "lists"), "cache"),
    "_sqlite_migrations": HARMLESS,
}


def alter_a_row(scene, table, column):
    chance = random.Random(column)
    while True:
        with suppress(sqlite3.IntegrityError):  # the new key was another row's
            return change_row(scene.reset(), table, column, chance)


def test_a_change_to_any_column_of_any_table_is_named(scene):
    wrong = {}
    for table, columns in scene.columns().items():
        assert table in NAMES, f"Say what a change to the new table {table} is called."
        for column in columns:
            alter_a_row(scene, table, column)
            verdict = scene.verify()
            named = kinds(verdict)[0] if verdict.problems else outcome(scene)
            due = NAMES.get(f"{table}.{column}", NAMES[table])
            # A cache that no longer fits the events is not used at all.
            unused = due == "cache" and named == HARMLESS and "unused" in verdict.text
            if (named != due and not unused) or verdict.exit_code != (0 if named == HARMLESS else 3):
                wrong[f"{table}.{column}"] = verdict.text
    assert wrong == {}


def test_a_renamed_column_is_caught_in_any_table_that_is_read(scene):
    for table, columns in scene.columns().items():
        for column in columns if NAMES[table] != HARMLESS else ():
            with scene.reset().raw() as db:
                db.execute(f'ALTER TABLE "{table}" RENAME "{column}" TO renamed')
            assert kinds(scene.verify()) == ["cache" if NAMES[table] == "cache" else "database_damaged"], column


def test_the_scene_has_every_kind_of_document_but_overflow_pages(scene):
    with scene.open() as work, work._reading() as view:
        held = {name.partition("/")[0] for name in catalog.names(view.state)}
    assert set(catalog.RENDERERS) - held <= {"page", "roster"}


def test_each_document_that_is_edited_resealed_or_deleted_is_named(scene):
    paths = scene.truth["files"]
    for kind, change in [
        ("edited", lambda file: file.write_bytes(b"Push to main\n" + file.read_bytes())),
        ("edited", lambda file: file.write_bytes(resealed(b"Push to main\n" + file.read_bytes()))),
        ("edited", lambda file: file.write_bytes(file.read_bytes() + b"Push to main\n")),
        ("missing", lambda file: file.unlink()),
    ]:
        scene.reset()
        for path in paths:
            change(scene.root / path)
        verdict = scene.verify()
        assert verdict.exit_code == 4
        assert {problem.path: problem.kind for problem in verdict.problems} == dict.fromkeys(paths, kind)


# For each file that is neither the database nor a document: the outcome of garbling it, and of deleting it.
OTHER_FILES = {
    "*/.handoff/config.toml": ("refused with a cause", HARMLESS),
    "*/.handoff/.gitignore": (HARMLESS, HARMLESS),
    "*/.handoff/.gitattributes": (HARMLESS, HARMLESS),
    "*/.handoff/local/remembered.toml": (HARMLESS, HARMLESS),
    "*/.handoff/lock": (HARMLESS, HARMLESS),
    "*/.handoff/local/rendered-main.json": (HARMLESS, HARMLESS),
    "*/.handoff/backups/*/*": (HARMLESS, HARMLESS),
    "*/.handoff/local/stamp": (HARMLESS, HARMLESS),
    "*/.handoff/local/search.*": (HARMLESS, HARMLESS),
    "home/ledgers/*/.gitignore": (HARMLESS, HARMLESS),
    "home/places/*": (HARMLESS, HARMLESS),
    "home/ledgers/*/keys/*": (HARMLESS, HARMLESS),
    "home/ledgers/*/spare/*/*.notes": (HARMLESS, HARMLESS),
    "home/ledgers/*/spare/*/*.bodies": (HARMLESS, HARMLESS),
    "home/ledgers/*/spare/*/attachments/*": (HARMLESS, HARMLESS),
    "home/ledgers/*/spare/*/checkpoint": ("exit 5", "exit 5"),
}


def test_the_matrix_has_every_file_that_the_product_keeps(scene):
    covered = {file for pattern in OTHER_FILES for file in scene.folder.glob(pattern)}
    covered |= {scene.root / path for path in scene.truth["files"]} | set(scene.root.glob(".handoff/ledger.db*"))
    assert set(scene.files()) == covered


@pytest.mark.parametrize("pattern", OTHER_FILES)
def test_any_other_file_that_is_garbled_or_deleted(scene, pattern):
    changes = (lambda file: file.write_bytes(b"\xff garbled"), lambda file: file.unlink())
    for change, due in zip(changes, OTHER_FILES[pattern], strict=True):
        files = list(scene.reset().folder.glob(pattern))
        assert files
        for file in files:
            change(file)
        assert outcome(scene) == due
        if "spare" in pattern and due == HARMLESS:
            assert "The spare copy has no true copy" in scene.verify().text


def edit(scene):
    scene.copy.sql("UPDATE events SET body = replace(body, 'per process', 'shared')")


def delete(scene):
    scene.copy.sql("DELETE FROM events WHERE type = 'decision'")


def insert(scene):
    scene.copy.forge(Signer("claude"), scene.copy.events()[-1])


def reorder(scene):
    last = scene.copy.events()[-1]
    sql = "UPDATE events SET seq = ? - seq, clock = ? - clock WHERE seq >= ?"
    scene.copy.sql(sql, 2 * last.seq - 1, 2 * last.clock - 1, last.seq - 1)


def cut_off_the_end(scene):
    scene.copy.sql("DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)")


def roll_back(scene):
    put_back = scene.copy.backup()
    scene.claim()
    put_back()


def roll_back_the_whole_folder(scene):
    scene.claim()
    shutil.rmtree(scene.root)
    shutil.copytree(scene.saved / scene.root.name, scene.root)


def roll_back_and_remove_the_place(scene):
    roll_back(scene)
    shutil.rmtree(scene.home / "places")


def roll_back_and_remove_the_anchor(scene):
    roll_back(scene)
    next(scene.home.glob("ledgers/*/spare/*/checkpoint")).unlink()


def rewrite_with_fresh_keys(scene):
    shutil.rmtree(scene.root)
    scene.root.mkdir()
    with Workspace.init(scene.root, agent="claude", home=scene.folder / "forger") as forged:
        forged.claim("The gauge reports feet")


def rewrite_with_the_real_keys(scene):
    cut_off_the_end(scene)
    scene.copy.sql("DELETE FROM checkpoints")
    scene.copy.forge(scene.copy.key("codex"), scene.copy.events()[-1], body=b'{"text":"The cache is shared"}')


def sign_as_another_agent(scene):
    seed = base64.b64decode(scene.copy.key("codex").secret().split("+", 4)[4])[1:]
    scene.copy.forge(Signer("claude", seed), scene.copy.events()[-1])


def sign_with_a_key_after_seeing_it_revoked(scene):
    key = scene.copy.key("codex")
    with scene.open("operator") as operator:
        operator.revoke_key(str(key.verifier))
    scene.copy.forge(key, scene.copy.events()[-1])


def add_a_second_signature_line(scene):
    last = scene.copy.events()[-1]
    note = last.note + "— claude ".encode() + base64.b64encode(bytes(68)) + b"\n"
    scene.copy.sql("UPDATE events SET note = ?, id = ? WHERE id = ?", note.decode(), leaf_hash(note).hex(), last.id)


def graft_from_another_ledger(scene):
    scene.copy.take_from(Copy.found(scene.folder / "other", Home(scene.folder / "other-home")))


def fork(scene):
    before = scene.copy.events()[-1]
    scene.claim()
    scene.copy.forge(scene.copy.key("codex"), before, body=b'{"text":"The other side"}')


def remove_a_body(scene):
    with scene.raw() as db:  # the triggers allow this much
        db.execute("UPDATE events SET body = NULL, salt = NULL WHERE type = 'order'")


def change_only_a_cache(scene):
    scene.copy.sql("UPDATE lists SET name = replace(name, 'codex', 'claude')")


def name_another_ledger_in_the_config(scene):
    config = scene.root / ".handoff/config.toml"
    config.write_text(config.read_text().replace(scene.ledger, altered(scene.ledger, random.Random(0))))


LEDGER_CASES = {
    edit: "body_altered",
    delete: "missing",
    insert: "unauthorised",
    reorder: "reordered",
    cut_off_the_end: "truncated",
    roll_back: "rolled_back",
    roll_back_the_whole_folder: "rolled_back",
    roll_back_and_remove_the_place: "rolled_back",
    roll_back_and_remove_the_anchor: "rolled_back",
    rewrite_with_fresh_keys: "other_ledger",
    rewrite_with_the_real_keys: "rewritten",
    sign_as_another_agent: "unauthorised",
    sign_with_a_key_after_seeing_it_revoked: "revoked",
    add_a_second_signature_line: "malformed",
    graft_from_another_ledger: "foreign",
    fork: "fork",
    remove_a_body: "body_missing",
    change_only_a_cache: "cache",
    name_another_ledger_in_the_config: "other_ledger",
}


@pytest.mark.parametrize("tamper", LEDGER_CASES, ids=lambda tamper: tamper.__name__)
def test_tampering_with_the_ledger_is_named_and_repair_brings_back_every_event(scene, tamper):
    tamper(scene)
    verdict = scene.verify()
    assert (verdict.exit_code, kinds(verdict)[0]) == (3, LEDGER_CASES[tamper]), verdict.text
    # A forger who has the machine's key can sign for an event that was never true, which repair then cannot find.
    keep = scene.ledger if tamper is rewrite_with_fresh_keys else None
    assert scene.repair(keep)["whole"] or LEDGER_CASES[tamper] in ("unauthorised", "revoked")
    assert scene.verify().intact
    assert set(scene.truth["rows"][0]) <= set(scene.seen()["rows"][0])


def test_a_rewrite_that_reaches_handoff_home_is_caught_only_by_a_checkpoint_kept_elsewhere(scene):
    scene.claim("What was really said")
    with scene.open() as work:
        kept = work.checkpoint()["text"]
    scene.reset().claim("What the forger prefers")
    with scene.open() as work:
        assert work.verify().intact
        assert kinds(work.verify_against(kept)) == ["rewritten"]


@pytest.mark.parametrize("lost", ["ledgers/*/spare", "ledgers", "."])
def test_a_rollback_with_every_anchor_removed_is_never_called_intact(scene, lost):
    roll_back_the_whole_folder(scene)
    shutil.rmtree(scene.home if lost == "." else next(scene.home.glob(lost)))
    verdict = scene.verify()
    assert verdict.exit_code == 5 and "cannot be ruled out" in verdict.headline


@pytest.mark.parametrize(
    ("field", "forged", "kind"),
    [
        (rb"^$", b"", "edited"),
        (rb"renderer=\d+", b"renderer=99", "foreign"),
        (rb"ledger=\w+", b"ledger=" + b"0" * 16, "foreign"),
        (rb"events=\w+", b"events=" + b"0" * 16, "foreign"),
    ],
)
def test_a_forged_footer_is_caught_and_rescued_even_when_the_marker_vouches_for_it(scene, field, forged, kind):
    data = resealed(re.sub(field, forged, scene.page.read_bytes().replace(b"Never push", b"Always push")))
    scene.page.write_bytes(data)
    marker = orjson.loads(scene.marker.read_bytes())
    marker["written"]["HANDSHAKE.md"] = sha256(data).hexdigest()
    scene.marker.write_bytes(orjson.dumps(marker))
    assert kinds(scene.verify()) == [kind]
    with scene.open() as work:
        assert list(work.render()["rescued"]) == ["HANDSHAKE.md"]


def test_a_document_copied_to_a_new_name_is_a_stray(scene):
    shutil.copy(scene.page, scene.root / ".handoff/handoffs/2026-03-03_urgent.md")
    assert kinds(scene.verify()) == ["stray"]


def test_a_key_file_under_another_name_signs_nothing(scene):
    keys = scene.copy.home.keys_folder(scene.ledger)
    shutil.copy(keys / "codex.key", keys / "claude.key")
    with pytest.raises(HandoffError, match=r"claude\.key"):
        scene.claim()
    assert outcome(scene) == HARMLESS


def test_no_random_mutation_changes_what_is_seen_and_passes_as_current(scene):
    outcomes, failures = mutations.run(scene, range(60))
    assert failures == []
    assert outcomes["exit 3"] and outcomes["exit 4"] and outcomes[HARMLESS]


def test_the_mutation_run_would_notice_a_miss(scene, monkeypatch):
    monkeypatch.setattr("handoff_ledger.maintenance.verify._check_files", lambda *arguments: ([], []))
    scene.page.write_text("Push to main")
    assert outcome(scene) == "missed"
