"""The short cuts that keep a long ledger's checks small and quick give the same results as the long way."""

import orjson
import pytest

from handoff_ledger.files import compare


@pytest.fixture(autouse=True)
def hold_nothing(monkeypatch):
    monkeypatch.setattr(compare, "_HELD", 0)
    monkeypatch.setattr(compare, "REMEMBERED", 0)


def test_files_that_were_not_held_are_explained_and_written(claude):
    claim = claude.claim("The cache is per process")
    claude.seam(goal="Warm the cache", stopped="Half way", next="Finish")
    files = {file: file.read_bytes() for file in claude.root.rglob("*.md") if "backups" not in file.parts}
    assert claude.verify().intact
    for file in files:
        file.unlink()
    problems = {problem.path: problem for problem in claude.verify().problems}
    assert len(problems) == len(files) > 2
    assert claim.id in [entry["event"] for entry in problems["HANDSHAKE.md"].removed]
    claude.render()
    assert {file: file.read_bytes() for file in files} == files


def test_a_later_false_body_in_the_spare_copy_is_noticed(claude):
    claim = claude.claim("The cache is per process")
    assert not claude.verify().remarks
    with next(claude.home.folder.rglob("*.bodies")).open("ab") as bodies:
        bodies.write(orjson.dumps({"seq": 0, "id": claim.id, "salt": "00" * 16, "body": "{}"}) + b"\n")
    assert "no true copy of 1 event" in claude.verify().text
