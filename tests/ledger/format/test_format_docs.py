import re
from hashlib import sha256
from typing import get_args

from ledger.format.checkpoints import parse_checkpoint
from ledger.format.events import parse_event
from ledger.format.merkle import node_hash
from ledger.format.notes import VerifierKey
from ledger.store.rows import COLUMNS, columns_of
from ledger.verify.problems import Kind


def page(pytestconfig, name):
    return (pytestconfig.rootpath / "docs/reference" / name).read_text("utf-8")


def test_the_examples_in_the_format_verify(pytestconfig):
    text = page(pytestconfig, "format.md")
    note, checkpoint = (block.encode() for block in re.findall(r"```text\n(handoff-ledger/.*?)```", text, re.DOTALL))
    key, event_id, salt, body = re.findall(r"^\| (?:Signer's key|Id|Salt, in hex|Body) \| `(.*)` \|$", text, re.M)
    event, parts = parse_event(note)
    assert VerifierKey.parse(key).signed(parts)
    assert event_id == event.id == sha256(b"\x00" + note).hexdigest()
    assert event.header["body"] == sha256(bytes.fromhex(salt) + body.encode()).hexdigest()
    signed = parse_checkpoint(checkpoint)
    assert signed.signed_by(VerifierKey.parse(re.search(r"in this example is `(.*)`", text)[1]))
    first, second, third = map(bytes.fromhex, (signed.ledger, event.prev, event.id))
    assert signed.root == node_hash(node_hash(first, second), third)


def test_the_format_names_every_lasting_column(pytestconfig, copy):
    tables = page(pytestconfig, "format.md").partition("## The database")[2].partition("## Verifying")[0]
    with copy.reading() as store:
        for table, columns in COLUMNS.items():
            assert columns_of(store, table) == set(columns)
            assert [name for name in (table, *columns) if f"`{name}`" not in tables] == []


def test_every_kind_of_problem_is_documented(pytestconfig):
    assert [kind for kind in get_args(Kind) if f"`{kind}`" not in page(pytestconfig, "trust.md")] == []
