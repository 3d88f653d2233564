import html
import json
import shutil
import textwrap

import pytest

from handoff_ledger import Broken, Refused, Workspace
from ledger.format.checkpoints import sign_checkpoint
from ledger.format.notes import Signer
from ledger.verify.anchors import find_checkpoints
from tests.ledger.copies import Copy
from tests.system.histories.copies import copy_of, pull

PASTES = [
    lambda text: f"Dear me,\n\nkeep this: {text}\nRegards",
    lambda text: text.replace("\n", "\r\n"),
    lambda text: textwrap.indent(text, "\t  "),
    lambda text: textwrap.indent(text, "> > ", lambda line: True),
    lambda text: textwrap.indent(text, "// "),
    lambda text: textwrap.indent(text, "+"),
    lambda text: f"```\n{text}```",
    lambda text: " ".join(text.split()),
    lambda text: text.replace("—", "--").replace(" ", "\xa0"),
    lambda text: text.encode().decode("cp1252"),
    lambda text: html.escape(textwrap.indent(text, "> ")).replace("\n", "<br>"),
    lambda text: text + text,
    json.dumps,
]


def kinds(verdict):
    return [problem.kind for problem in verdict.problems]


def test_a_checkpoint_survives_pasting():

    for first in range(0, 256, 4):  # every first character of base64, "+" and "/" among them
        signed = sign_checkpoint(Signer("machine", bytes([first]) * 32), "a" * 64, "b" * 32, 7, bytes([first]) * 32)
        for paste in PASTES:
            assert find_checkpoints(paste(signed.note.decode())) == [signed]


def test_a_damaged_paste_is_refused_even_beside_a_good_one(operator):
    old = operator.checkpoint()["text"]
    operator.order("Ship it")
    new = operator.checkpoint()["text"]
    for text in ["nothing here", old + new[:-9], old + new[9:], new.replace("\n2\n", "\n1\n")]:
        with pytest.raises(Refused, match="checkpoint"):
            operator.verify_against(text)


def test_a_pasted_checkpoint_is_an_anchor(handoff, claude, tmp_path):
    claude.claim("one")
    (tmp_path / "kept").write_text(handoff("checkpoint").stdout, "utf-16")
    claude.claim("two")
    elsewhere = {"HANDOFF_HOME": str(tmp_path / "other")}
    said = handoff("verify", exits=5, env=elsewhere).stdout
    assert "handoff checkpoint" in said and "verify --against" in said and "rewritten" in said
    assert "newest 1 event" in handoff("verify", "--against", tmp_path / "kept", env=elsewhere).stdout
    assert "cannot be read" in handoff("verify", "--against", "absent", exits=1).stderr


@pytest.mark.parametrize(("writes", "kind"), [(0, "rolled_back"), (1, "rewritten"), (3, "rewritten")])
def test_a_cut_or_rewrite_with_the_real_keys_and_home_is_caught(operator, home, tmp_path, writes, kind):
    operator.order("one")
    operator.close()
    saved = {folder: shutil.copytree(folder, tmp_path / f"old-{folder.name}") for folder in (operator.root, home)}
    operator.order("two")
    kept = operator.checkpoint()["text"]
    operator.close()
    for folder, old in saved.items():
        shutil.rmtree(folder)
        old.rename(folder)
    with Workspace.open(operator.root, agent="operator") as forger:
        for number in range(writes):
            forger.order(f"forged {number}")
        assert forger.verify().intact
        for quick in (False, True):
            verdict = forger.verify_against(kept, quick=quick)
            assert (verdict.exit_code, kinds(verdict), verdict.trusted) == (3, [kind], 0)
            assert "repair --from" in verdict.remedy


def test_a_whole_other_ledger_is_caught(operator, tmp_path):
    (tmp_path / "fake").mkdir()
    with Workspace.init(tmp_path / "fake", agent="operator") as fake:
        assert kinds(fake.verify_against(operator.checkpoint()["text"] + fake.checkpoint()["text"])) == ["other_ledger"]


def test_a_checkpoint_covers_every_chain_in_the_fewest_lines(operator, tmp_path):
    with copy_of(operator, "other") as other:
        other.order("theirs")
    operator.order("ours")
    pull(operator, other)
    for count in (2, 1):
        kept = operator.checkpoint()["text"]
        assert len(find_checkpoints(kept)) == count
        with Workspace.open(operator.root, home=tmp_path / "bare") as auditor:
            verdict = auditor.verify_against(kept)
        assert (verdict.status, verdict.unanchored) == ("intact", 0)
        assert kinds(other.verify_against(kept)) == ["rolled_back"]
        operator.order("after both")


def test_a_broken_ledger_gets_no_checkpoint(operator):
    operator.order("one")
    Copy(operator.root, None).sql("DELETE FROM events WHERE seq = 1")
    with pytest.raises(Broken, match="no checkpoint"):
        operator.checkpoint()
