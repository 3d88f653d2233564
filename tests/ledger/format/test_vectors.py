import json
from base64 import b64decode

import pytest

from ledger.errors import Malformed
from ledger.format import canonical, merkle
from ledger.format.notes import Signer, VerifierKey, parse_note
from tests.conftest import ROOT


@pytest.fixture
def vectors():
    """Other projects' test vectors, which are under their own licences and so are not in this repository."""
    folder = ROOT.parent / "shared/vectors"
    if not folder.is_dir():
        pytest.skip(f"the public vectors of RFC 6962, RFC 8785 and signed notes are not in {folder}")
    return folder


def cases(vectors, name):
    found = [json.loads(line) for line in (vectors / "rfc6962" / name).read_text().splitlines()]
    assert len(found) == 98
    return [(case, [b64decode(node) for node in case["proof"] or ()]) for case in found]


def test_inclusion_proofs_are_judged_as_the_public_vectors_say(vectors):
    for case, proof in cases(vectors, "inclusion.jsonl"):
        leaf, root = b64decode(case["leafHash"]), b64decode(case["root"])
        accepted = merkle.check_inclusion(leaf, case["leafIdx"], case["treeSize"], proof, root)
        assert accepted != case["wantErr"], case["file"]


@pytest.mark.parametrize("name", ["arrays", "unicode"])
def test_json_within_the_subset_is_written_as_rfc_8785_says(vectors, name):
    given, expected = ((vectors / f"rfc8785/{side}/{name}.json").read_bytes() for side in ("input", "output"))
    assert canonical.encode(json.loads(given)) == expected
    assert canonical.decode(expected) == json.loads(given)


@pytest.mark.parametrize("name", ["french", "structures", "values", "weird"])
def test_json_outside_the_subset_is_refused(vectors, name):
    with pytest.raises(Malformed):
        canonical.encode(json.loads((vectors / f"rfc8785/input/{name}.json").read_bytes()))


def test_strings_are_escaped_as_rfc_8785_says(vectors):
    given, expected = ((vectors / f"rfc8785/{side}/values.json").read_bytes() for side in ("input", "output"))
    assert b'"string":' + canonical.encode(json.loads(given)["string"]) + b"}" in expected


@pytest.mark.parametrize(
    "text",
    [
        b'{"b":1,"a":2}',
        b'{"a":1,"a":1}',
        b'{"a": 1}',
        b"1.0",
        b"-0",
        b"9007199254740992",
        b"123456789012345678901234567890",
        b'"\\u0041"',
        b'"\\ud800"',
        b'"\xff"',
        b"[" * 33 + b"]" * 33,
    ],
)
def test_json_that_is_not_its_own_encoding_is_refused(text):
    with pytest.raises(Malformed):
        canonical.decode(text)


def test_the_limits_of_the_subset_are_inside_it():
    for text in (b"9007199254740991", b"-9007199254740991", b"[" * 32 + b"]" * 32):
        assert canonical.encode(canonical.decode(text)) == text


def test_the_example_note_verifies_and_no_changed_bit_of_it_does(vectors):
    key = VerifierKey.parse((vectors / "signed-note/example.vkey").read_text().strip())
    note = (vectors / "signed-note/example.note").read_bytes()

    def verifies(candidate):
        try:
            return key.signed(parse_note(candidate))
        except Malformed:
            return False

    assert verifies(note)
    for place in range(len(note)):
        for bit in range(8):
            assert not verifies(note[:place] + bytes([note[place] ^ 1 << bit]) + note[place + 1 :])


def test_a_note_has_one_signature_line():
    note = Signer("a").sign(b"text\n")
    with pytest.raises(Malformed, match="more than one"):
        parse_note(note + note.split(b"\n\n")[1])


def test_a_private_key_survives_being_written_down():
    signer = Signer("claude")
    assert signer.verifier.signed(parse_note(Signer.parse(signer.secret()).sign(b"text\n")))
