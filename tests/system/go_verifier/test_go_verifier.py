"""The Go verifier and the product must agree on ledgers and proofs, honest and tampered with."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from handoff_ledger import Malformed, check_proof
from ledger.format.checkpoints import sign_checkpoint
from ledger.format.merkle import Edge
from ledger.format.notes import Signer, from_base64, to_base64
from ledger.home import Home
from ledger.store.graph import prove
from tests.conftest import ROOT
from tests.ledger.copies import Copy
from tests.system.histories.copies import copy_of, pull
from tests.workspace.proofs.test_cosigned import ACCEPTED, REFUSED, resigned

HERE = Path(__file__).parent
GOPATH = "/usr/share/gocode"
DUMP = re.search(r"```sql\n(.*?)```", (ROOT / "docs/reference/format.md").read_text("utf-8"), re.DOTALL)[1]


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    if not shutil.which("go") or not Path(GOPATH, "src/golang.org/x/mod/sumdb").is_dir():
        pytest.skip("needs Debian's golang-go and golang-golang-x-mod-dev, which scripts/test installs")
    folder = tmp_path_factory.mktemp("go")
    settings = {"GO111MODULE": "off", "GOPATH": GOPATH, "GOCACHE": str(folder / "cache"), "CGO_ENABLED": "0"}
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **settings}
    subprocess.run(["go", "build", "-o", folder / "outside"], cwd=HERE, env=environment, check=True)
    return folder / "outside"


@pytest.fixture
def go(program, tmp_path):
    def run(mode, text, key, *anchors):
        files = [tmp_path / f"input-{number}" for number in range(1 + len(anchors))]
        for file, content in zip(files, [text, *anchors], strict=True):
            file.write_bytes(content.encode())
        done = subprocess.run([program, mode, files[0], key, *files[1:]], capture_output=True, encoding="utf-8")
        assert done.returncode == (3 if done.stdout.startswith("broken") else 0), done.stderr
        return done.stdout

    return run


@pytest.fixture
def judge(go):
    def run(copy, *anchors):
        with closing(sqlite3.connect(copy.database)) as db:
            return go("ledger", "\n".join(row for (row,) in db.execute(DUMP)), copy.ledger, *anchors)

    return run


@pytest.fixture
def copy(tmp_path):
    copy = Copy.found(tmp_path / "ledger", Home(tmp_path / "home"))
    copy.say('quotes " \\ <&> \x01\x7f\b\u2028 é 😀')
    copy.say("with a file", actor="codex", attachments=[b"\x00\xff"])
    copy.say("the last")
    return copy


def last(copy):
    return copy.events()[-1]


def by_operator(copy, kind, signer=None, **refs):
    return copy.forge(signer or copy.key("operator"), last(copy), type=kind, refs=refs)


def erase(copy):
    targets = [event.id for event in copy.events() if event.attachments]
    copy.sql("UPDATE events SET body = NULL, salt = NULL WHERE id = ?", *targets)
    copy.sql("UPDATE attachments SET data = NULL, salt = NULL")
    return targets


def fork(copy):
    ours = last(copy)
    theirs = copy.forge(copy.key("claude"), copy.events()[-2], checkpoint=False)

    edge = Edge()
    for event in [*(event for event in copy.events() if event.seq < ours.seq), theirs]:
        edge.add(bytes.fromhex(event.id))
    with copy.unguarded() as store:
        store.keep_checkpoint(
            sign_checkpoint(copy.key("machine"), copy.ledger, ours.chain, edge.size, edge.root()), theirs.id
        )
    return ours, theirs


def revoked_and_used(copy):
    by_operator(copy, "revocation", key=str(copy.key("claude").verifier))
    copy.forge(copy.key("claude"), last(copy))


def second_operator(copy):
    second = Signer("operator")
    by_operator(copy, "operator-key", key=str(second.verifier))
    by_operator(copy, "revocation", second, key=str(copy.key("operator").verifier))
    by_operator(copy, "order", second)


def settled_fork(copy):
    tips = sorted(event.id for event in fork(copy))
    with copy.writing() as writer:
        writer.append("operator", "repair", {}, {"tips": tips})


def sql(statement):
    return lambda copy: copy.sql(statement)


HONEST = {
    "as written": lambda copy: None,
    "a second chain": lambda copy: (
        (other := copy.copied("other")).say(),
        copy.say(),
        copy.take_from(other),
        copy.say(),
    ),
    "an unknown event": lambda copy: copy.forge(copy.key("claude"), last(copy), type="novel", v=9, Seq="x"),
    "a redaction": lambda copy: by_operator(copy, "redaction", targets=erase(copy)),
    "a revocation": lambda copy: by_operator(copy, "revocation", key=str(copy.key("claude").verifier)),
    "a second operator key": second_operator,
    "a settled fork": settled_fork,
}
TAMPERED = {
    "an edited body": (sql("UPDATE events SET body = replace(body, 'last', 'lost')"), "altered body"),
    "an edited note": (sql("UPDATE events SET note = replace(note, 'claim', 'order')"), "wrong columns"),
    "an edited column": (sql("UPDATE events SET actor = 'codex' WHERE seq = 2"), "wrong columns"),
    "a deleted event": (sql("DELETE FROM events WHERE seq = 2"), "lacks a parent"),
    "a cut end": (sql("DELETE FROM events WHERE seq = 5"), "checkpoint is false"),
    "no checkpoint": (sql("DELETE FROM checkpoints"), "no checkpoint"),
    "an edited attachment": (sql("UPDATE attachments SET data = x'00'"), "altered body or attachment"),
    "a stray attachment": (sql("INSERT INTO attachments (commitment, event) VALUES ('a', 'b')"), "no event"),
    "a second signature": (sql("UPDATE events SET note = note || substr(note, instr(note, '— '))"), "exactly one"),
    "erased with no redaction": (erase, "missing or altered"),
    "erased by an agent": (lambda c: by_operator(c, "redaction", c.key("claude"), targets=erase(c)), "missing or"),
    "another agent's key": (lambda copy: copy.forge(Signer("claude"), last(copy)), "not signed"),
    "an unlisted operator": (lambda copy: copy.forge(Signer("operator"), last(copy)), "not signed"),
    "a wrong clock": (lambda copy: copy.forge(copy.key("claude"), last(copy), clock=99), "wrong clock"),
    "a graft": (lambda copy: copy.forge(copy.key("claude"), last(copy), ledger="0" * 64), "or ledger"),
    "a loose body": (lambda copy: copy.forge(copy.key("claude"), last(copy), body=b'{"a": 1}'), "not canonical"),
    "a fork": (fork, "fork"),
    "a revoked key": (revoked_and_used, "revoked"),
}


@pytest.mark.parametrize("name", HONEST)
def test_both_verifiers_accept_an_honest_ledger(copy, judge, name):
    HONEST[name](copy)
    assert judge(copy) == f"intact: {len(copy.events())} events\n"
    assert copy.kinds() == []


@pytest.mark.parametrize("name", TAMPERED)
def test_both_verifiers_refuse_a_tampered_ledger(copy, judge, name):
    tamper, reason = TAMPERED[name]
    tamper(copy)
    assert reason in judge(copy)
    assert copy.kinds()


def test_go_accepts_a_proof_from_each_side_of_a_fork(copy, go):
    for event in fork(copy):
        with copy.reading() as store:
            proof, proven = prove(store, event)
        assert go("proof", proof.decode(), str(proven.machine)).startswith(f"proven: {event.id}")


def test_go_accepts_what_the_commands_for_keys_and_redaction_write(operator, claude, go, judge):
    secret = claude.claim("The password is swordfish")
    operator.redact(secret, why="leaked")
    for name in ("claude", "operator", "machine"):
        operator.rotate_key(name)
        for event in (claude.note(f"After {name}"), operator.order(f"After {name}")):
            made = operator.prove(event)
            assert go("proof", made["proof"], made["key"]).startswith("proven")
    kept = operator.checkpoint()
    assert judge(Copy(operator.root, None, kept["ledger"]), kept["text"]).startswith("intact")


def test_go_holds_a_ledger_against_the_printed_checkpoint(operator, claude, judge):
    claude.claim("one")
    claude.close()
    other = copy_of(operator, "other")
    claude.claim("two")
    with other:
        other.order("three")
    pull(operator, other)
    kept = operator.checkpoint()
    assert judge(Copy(operator.root, None, kept["ledger"]), kept["text"]).startswith("intact")
    assert "departs" in judge(Copy(other.root, None, kept["ledger"]), kept["text"])


def test_go_agrees_on_which_cosigned_checkpoints_and_proofs_hold(operator, claude, go, judge):
    made, kept = claude.prove(claude.claim("The cache is per process")), operator.checkpoint()
    for name, change in (ACCEPTED | REFUSED).items():
        verdicts = [
            go("proof", resigned(made["proof"], change), made["key"]),
            judge(Copy(operator.root, None, kept["ledger"]), resigned(kept["text"], change) * 2),
        ]
        assert [verdict.startswith("broken") for verdict in verdicts] == [name in REFUSED] * 2, name


def test_go_accepts_the_proof_of_every_event_and_no_altered_one(operator, claude, go):
    claim = claude.claim("The cache is per process")
    claude.close()
    with copy_of(operator, "other") as other, other.acting_as("codex") as codex:
        with codex.batch():
            for number in range(18):
                codex.note(f"note {number}")
        other.order("Ship it")
        for event in Copy(other.root, None).events():
            made = other.prove(event.id)
            assert go("proof", made["proof"], made["key"]).startswith(f"proven: {event.id} {event.actor} ")
        made = other.prove(claim)
    proof = made["proof"]
    assert "not that machine's" in go("proof", proof, str(Signer("machine").verifier))
    _, extra, index, first_hash, *_ = proof.split("\n")
    reworded = to_base64(from_base64(extra[6:]).replace(b"per process", b"per machine"))
    for old, new in [(extra[6:], reworded), (index, "index 1"), (first_hash, to_base64(bytes(32))), ("@v1", "@v2")]:
        assert go("proof", proof.replace(old, new), made["key"]).startswith("broken")
        with pytest.raises(Malformed):
            check_proof(proof.replace(old, new))
