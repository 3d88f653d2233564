import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli.output import hit_lines
from handoff_ledger import Refused, search_index
from ledger.disk import locked
from projections.ranking import candidates, words
from projections.ranking import index as indexing
from tests.bench import locomo
from tests.conftest import ROOT
from tests.workspace.capture.written import Written


def rank(work, text="", paths=(), at=None, **more):
    with work._reading(at) as view:
        return work._rank(view, text, paths, **more)


def ids(ranked):
    return [one.event.id for one in ranked]


def peek(work, text, **more):
    return [one.id for one in candidates.peek(str(work.layout.search_index), text, **more)]


def pin(work, text, path):
    (file := work.root / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_text("rows = []\n")
    return work.claim(text, file=[str(file)])


def test_a_question_gives_hits_with_every_word_and_then_partial_ones(claude):
    partial = claude.decide("Exports use the BOM encoding", because="Excel")
    whole = claude.note("Asked: which encoding do exports use")
    question = "Which encoding do exports use?"
    (released,) = claude.search(question)
    assert released["id"] == whole.id and "partial" not in released
    hits = claude.search(question, match="any")
    assert [(hit["id"], hit["partial"]) for hit in hits] == [(whole.id, False), (partial.id, True)]
    assert hits[1]["why"] == "mentions encoding, exports, use"
    assert hit_lines(hits).splitlines()[1] == "Partial matches:"
    assert claude.search("what is it about?", match="any") == []
    with pytest.raises(Refused, match="any"):
        claude.search(question, match="some")


def test_the_command_gives_partial_matches_to_people_and_in_json_only_if_asked(claude, handoff_here):
    claim = claude.claim("Exports are in Latin-1")
    assert f"Partial matches:\n{claim.short_id}" in handoff_here("search", "exports", "encoding").stdout
    assert json.loads(handoff_here("search", "exports", "encoding", "--json").stdout) == []
    assert json.loads(handoff_here("search", "exports", "encoding", "--json", "--any").stdout)[0]["id"] == claim.id


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("orderTotal is in cents", "why is order_total wrong"),
        ("order_total is in cents", "why is the OrderTotal wrong"),
        ("The total of an order is in cents", "rename order_total"),
        ("年末年始の休止日が収集日として出る", "休止日はいつですか"),
        ("Die Größe der Möhren", 'wo sind "mohren (oder'),
    ],
)
def test_other_spellings_of_a_word_match(claude, said, asked):
    claim = claude.claim(said)
    assert ids(rank(claude, asked)) == [claim.id]


def test_paths_are_told_from_prose():
    text = r"See e.g. ./src/a_b.py:12, and/or docs/, src\win\x.cs, the Makefile, v1.2 and données/été.csv."
    assert words.paths_in(text) == ["src/a_b.py", "docs/", "src/win/x.cs", "Makefile", "données/été.csv"]


def test_a_pin_outweighs_a_name_which_outweighs_a_folder(claude, codex):
    near = pin(claude, "Rounded twice", "orders/totals.py")
    pinned = pin(claude, "Needs a BOM", "orders/csv_out.py")
    named = claude.claim("Nobody has tested csv_out.py")
    namesake = pin(claude, "Slow", "users/csv_out.py")
    checked = claude.claim("Dates are local")
    codex.confirm(checked, file=[str(claude.root / "orders/csv_out.py")])
    found = {one.event.id: one for one in rank(claude, paths=["orders/csv_out.py"], kinds=["claim"])}
    assert [found[one.id].why for one in (pinned, checked, named, near)] == [
        "pins orders/csv_out.py",
        "its check pins orders/csv_out.py",
        "names orders/csv_out.py",
        "about orders/",
    ]
    assert found[pinned.id].strength > found[named.id].strength > found[near.id].strength > 0
    assert found[namesake.id].strength == 0
    for typed in ("fix csv_out.py", r"fix C:\work\shop\orders\csv_out.py"):
        assert {one.event.id: one.files for one in rank(claude, typed)}[pinned.id][0][0] == "pins"


def test_a_match_leads_to_its_successor_and_to_what_rests_on_it(claude):
    old = claude.claim("Invoices are Latin-1")
    newest = claude.claim("UTF-8 with a BOM", replaces=claude.claim("UTF-8", replaces=old))
    resting = claude.claim("So Excel opens them", based_on=newest)
    first, second = rank(claude, "invoices")
    assert (first.event.id, first.why) == (newest.id, f"replaces {old.short_id}, which mentions invoices")
    assert (second.event.id, second.is_current) == (old.id, False)
    assert ids(rank(claude, "invoices", at=old, live=True)) == [old.id]
    assert ids(rank(claude, "BOM")) == [newest.id, resting.id]
    assert [hit["id"] for hit in claude.search("invoices")] == [old.id]


def test_withdrawn_and_disputed_entries_sink_and_are_never_live(claude, codex):
    live = claude.claim("Port 80")
    with claude.batch():
        for _ in range(30):
            claude.retract(claude.claim("Port 81"))
    codex.contradict(claude.claim("Port 82"), "No")
    assert [hit["id"] for hit in claude.search("port", limit=1)] == [live.id]
    assert ids(rank(claude, "port", live=True)) == [live.id]


def test_kind_then_branch_then_age_order_equal_matches(claude, clock):
    def claim(branch):
        return claude._record("claim", {"text": "Port eighty", "branch": branch}).id

    decision, ours, older = claude.decide("Port", because="eighty").id, claim("ours"), claim("other")
    clock.advance(days=30)
    newer = claim("other")
    assert ids(rank(claude, "eighty")) == [decision, newer, older, ours]
    assert ids(rank(claude, "eighty", branch="ours", kinds=["claim"])) == [ours, newer, older]
    assert rank(claude, "ours") == [] and [hit["id"] for hit in claude.search("ours")] == [ours]


def test_a_note_is_found_by_its_neighbours_in_the_same_session_only(claude):
    claude.session = "one"
    asked, answer = claude.note("Why is the importer slow?"), claude.note("It reads each row twice")
    claude.session = "two"
    claude.note("Lunch")
    assert [(one.event.id, one.strength > 0) for one in rank(claude, "slow importer")] == [
        (asked.id, True),
        (answer.id, False),
    ]


def test_an_old_entry_is_found_behind_more_matches_than_are_read(claude, monkeypatch):
    monkeypatch.setattr(candidates, "_ROWS_READ", 10)
    with claude.batch():
        decision, both = claude.decide("One cache", because="simple"), claude.note("A cache for staging, at last")
        for number in range(60):
            claude.claim(f"{'Cache' if number % 2 else 'Staging'} {number}")
    assert decision.id in ids(rank(claude, "cache", limit=11))
    assert ids(rank(claude, "is the cache in staging", limit=1)) == [both.id]


@pytest.mark.parametrize("error", [sqlite3.OperationalError("database or disk is full"), RecursionError()])
def test_a_write_keeps_the_index_current_and_survives_its_failure(claude, monkeypatch, error):
    def fail(*given):
        raise error

    first = claude.claim("Spring tide")
    assert peek(claude, "tides") == [first.id]
    with monkeypatch.context() as patched:
        patched.setattr(indexing, "_add", fail)
        second = claude.claim("Neap tide")
    assert not second.warnings and peek(claude, "neap") == [] and ids(rank(claude, "neap")) == [second.id]
    claude.layout.search_index.write_bytes(b"damaged" * 1000)
    assert peek(claude, "tides") == []


def test_a_stalled_indexer_holds_up_neither_a_write_nor_a_reader(claude, monkeypatch):
    monkeypatch.setattr(search_index, "_READER_PATIENCE", 0.01)
    claude.claim("Spring tide")
    with ThreadPoolExecutor(1) as other, locked(claude.layout.search_index.with_suffix(".lock")):
        claim = other.submit(claude.claim, "Neap tide").result(timeout=30)
        assert ids(other.submit(rank, claude, "neap").result(timeout=30)) == [claim.id]


def test_a_rebuild_that_is_stopped_keeps_the_steps_that_it_finished(claude, monkeypatch):
    def stop_at_neap(passage, columns=indexing.columns):
        if "Neap" in passage.text:
            raise KeyboardInterrupt
        return columns(passage)

    first, second = claude.claim("Spring tide"), claude.claim("Neap tide")
    claude.layout.search_index.unlink()
    monkeypatch.setattr(search_index, "_STEP", 1)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(indexing, "columns", stop_at_neap)
        rank(claude, "tide")
    assert peek(claude, "tide") == [first.id] and set(ids(rank(claude, "tide"))) == {first.id, second.id}


def test_a_batch_that_is_undone_leaves_nothing_in_the_index(claude):
    with pytest.raises(ZeroDivisionError), claude.batch():
        claim = claude.claim("Spring tide")
        assert [hit["id"] for hit in claude.search("spring")] == [claim.id]
        raise ZeroDivisionError
    assert peek(claude, "spring") == []


def test_the_first_stage_imports_nothing_heavy():
    code = "import sys, projections.ranking.candidates; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    assert not {"ledger", "typing", "pathlib"} & set(loaded.stdout.split())


def test_captured_text_answers_a_question_from_a_private_index_that_redact_reaches(root, operator):
    def holders():
        files = (file for folder in (root, operator.home.folder) for file in folder.rglob("*") if file.is_file())
        return [file for file in files if b"quokka" in file.read_bytes()]

    wanted = Written(root, "s1").prompt("Why does the quokka importer hang?").say("It waits for a lock")
    operator.import_files([wanted.path, Written(root, "s2").prompt("Paint the wall").say("Painted").path])
    assert not any(file.suffix == ".db" for file in holders())
    (hit,) = operator.search("what made the importer hang last week?", match="any")
    (index,) = (file for file in holders() if file.suffix == ".db")
    assert all(file.is_relative_to(operator.home.folder) for file in holders())
    assert sys.platform == "win32" or index.stat().st_mode & 0o777 == 0o600
    assert (hit["observed"], hit["partial"]) == ("claude/s1", True)
    operator.redact(hit["id"], why="Private")
    assert holders() == [] and [hit["observed"] for hit in operator.search("wall")] == ["claude/s2"]


def test_the_locomo_benchmark_reads_the_published_layout_and_counts_misses(tmp_path):
    turns = [("Ann", "I keep bees"), ("Bo", "I fly kites")]
    sessions = {
        f"session_{number}": [{"speaker": speaker, "dia_id": f"D{number}:1", "text": text}]
        for number, (speaker, text) in enumerate(turns, 1)
    }
    asked = [{"question": "Who has bees?", "evidence": ["D1:1; D2:1"], "category": category} for category in (1, 5)]
    (file := tmp_path / "locomo10.json").write_text(json.dumps([{"conversation": sessions, "qa": asked}]))
    (conversation,) = locomo.conversations(file)
    (folder := tmp_path / "ledger").mkdir()
    assert list(locomo.recalls(conversation, folder, (False, True))) == [(1, 0.5)]
