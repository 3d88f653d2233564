import json
import os
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from handoff_ledger import Refused, Workspace
from projections.ranking import index as indexing

TEXTS = [
    "Reads go through local_day_key() in tidewatch/cache.py",
    "parseHTTPResponse drops the trailing newline",
    "The workers were running out of memory",
    "年末年始の休止日がそのまま収集日として出てしまう",
    "缓存是每个进程独立的",
    "Die Schriftgröße für Möhren stimmt nicht",
    "ＡＰＩキーは設定ファイルにある",
    "Pass --dry-run to see it",
]


@pytest.fixture
def said(claude):
    with claude.batch():
        return [claude.claim(text).id for text in TEXTS]


@pytest.mark.parametrize(
    ("words", "number"),
    [
        ("local_day_key", 0),
        ("day_key", 0),
        ("localDayKey", 0),
        ("tidewatch/cache.py", 0),
        ("cache.py reading", 0),
        ("parseHTTPResponse", 1),
        ("parsehttpresponse", 1),
        ("http response", 1),
        ("worker runs", 2),
        ("memo", 2),
        ('"out of memory"', 2),
        ("休止日", 3),
        ("収集 年末", 3),
        ("进程", 4),
        ("mohren", 5),
        ("api", 6),
        ("--dry-run", 7),
    ],
)
def test_search_finds_identifiers_paths_stems_and_unspaced_scripts(claude, said, words, number):
    assert [hit["id"] for hit in claude.search(words, type="claim")] == [said[number]]


@pytest.mark.parametrize("words", ["日休止", '"memory of out"', "workers kubernetes", "", "***"])
def test_a_hit_holds_all_the_words_and_a_phrase_in_its_order(claude, said, words):
    assert claude.search(words) == []


def test_any_typed_text_is_a_valid_query(claude, said):
    pieces = [
        '"',
        "'",
        "*",
        "(",
        ")",
        "^",
        ":",
        "-",
        "{",
        "NEAR(",
        " AND ",
        " NOT ",
        "\0",
        "\udcff",
        "\\",
        "日",
        " ",
        "%",
    ]
    source = random.Random(8)
    for _ in range(100):
        noise = "".join(source.choices(pieces, k=source.randrange(1, 8)))
        assert {hit["id"] for hit in claude.search(f"{noise} workers")} <= {said[2]}
    assert claude.search("workers NOT") == [] and claude.search('workers"')


def test_hits_are_ranked_and_the_snippet_marks_the_words(claude):
    close = claude.claim("The cache, the whole cache")
    claude.claim("Among many other things " * 20 + "there is a cache " + "and so on " * 20)
    best, other = claude.search("caches")
    assert best["id"] == close.id and other["snippet"].startswith("…") and len(other["snippet"]) < 200
    assert [best["snippet"][start:end] for start, end in best["marks"]] == ["cache", "cache"]


def test_a_hit_shows_its_state_now_or_as_it_stood(claude, codex):
    withdrawn, disputed = claude.claim("Port one"), claude.claim("Port two")
    resting = claude.claim("Port three", based_on=disputed)
    claude.retract(withdrawn)
    codex.contradict(disputed, "No")
    states = {hit["id"]: (hit["state"], bool(hit["flags"])) for hit in claude.search("port")}
    assert states == {
        withdrawn.id: ("retracted", False),
        disputed.id: ("contradicted", False),
        resting.id: ("reported", True),
    }
    assert [(hit["id"], hit["state"]) for hit in claude.search("port", at=withdrawn)] == [(withdrawn.id, "reported")]


def standing(work, recorded):
    hit, story = work.search(recorded.id)[0], work.view_story(recorded)
    assert (hit["id"], hit["state"], hit["flags"]) == (story["id"], story["state"] or "recorded", story["flags"])
    return [hit["state"], *hit["flags"]]


def test_a_contradiction_is_open_and_then_says_which_side_won(operator, claude, codex):
    for uphold, word in [("claim", "rejected"), ("contradiction", "upheld"), ("neither", "rejected")]:
        dispute = codex.contradict(claude.claim(f"Port 80, {uphold}"), "Port 81")
        assert standing(claude, dispute) == ["open"]
        resolution = operator.resolve(dispute, uphold=uphold)
        assert (standing(claude, dispute), standing(claude, resolution)) == ([word], [f"upholds {uphold}"])


def test_words_about_a_withdrawn_claim_say_that_it_was_withdrawn(claude, codex):
    claim = claude.claim("Port 80")
    check = codex.confirm(claim, evidence="It is port 80")
    brief = claude.brief("Move the port", facts=[claim])
    question = claude.message("Is it 80?", to="codex", template="verify", claims=[claim])
    finding = codex.finding(question, "It is 80")
    codex.contradict(claim, "Port 81")
    retraction = claude.retract(claim, why="I had read port 80")
    assert standing(claude, claim) == ["contradicted", "retracted"]
    for recorded in (check, brief, question, finding, retraction):
        assert standing(claude, recorded)[1:] == [f"about {claim.short_id}, which is retracted"]


def test_an_imported_handoff_that_a_newer_one_followed_reads_as_history(root, operator):
    for day in (1, 2):
        (root / f"HANDOFF-2026-02-0{day}.md").write_text(f"# Handoff\n\n## Next steps\n\n- Paint wall {day}\n")
        operator.import_files([root / f"HANDOFF-2026-02-0{day}.md"])
    flags = [operator.search(f'"wall {day}"', type="seam")[0]["flags"] for day in (1, 2)]
    assert flags == [["history, no longer current"], []]


def test_the_original_of_a_hand_kept_file_is_an_overwrite_only_when_it_comes_back(root):
    (root / "HANDSHAKE.md").write_text("Kept by hand\n")
    with Workspace.init(root, agent="claude") as work:
        (root / "HANDSHAKE.md").write_text("Kept by hand\n")
        work.render()
        assert [card["rescue"] for card in work.view_timeline(type="backup")["events"]] == [False, True]


def test_a_short_word_is_not_taken_for_an_id(claude):
    claim = claude.claim("Spring tide")
    assert claim.id in [hit["id"] for hit in claude.search(claim.id[:6])]
    assert claim.id not in [hit["id"] for hit in claude.search(claim.id[:3])]


def test_search_filters_by_agent_type_and_time(claude, codex, clock):
    early = claude.claim("The tide")
    clock.advance(days=2)
    late = codex.note("The tide")
    for filters, wanted in [
        ({"by": "Codex"}, late),
        ({"type": "claim"}, early),
        ({"since": "2026-03-03"}, late),
        ({"until": "2026-03-02"}, early),
        ({"since": late}, late),
    ]:
        assert [hit["id"] for hit in claude.search("the tide", **filters)] == [wanted.id]


def test_the_index_keeps_up_and_mends_itself(root, claude):
    first = claude.claim("Spring tide")
    assert len(claude.search("spring")) == 1
    claude.claim("Spring again")
    assert len(claude.search("spring")) == 2
    (root / ".handoff/local/search.db").write_bytes(b"not a database" * 100)
    assert first.id in [hit["id"] for hit in claude.search("spring")]


@pytest.fixture
def index(root, claude, said):
    assert claude.search("workers")
    return root / ".handoff/local/search.db"


@pytest.fixture
def indexed(monkeypatch):
    """The events whose text is read from now on, to index them or to quote them."""
    seen, columns = set(), indexing.columns
    monkeypatch.setattr(indexing, "columns", lambda passage: seen.add(passage.id) or columns(passage))
    return seen


def alter(index, sql):
    with closing(sqlite3.connect(index)) as db, db:
        db.execute(sql)


@contextmanager
def unnoticed(index):
    """Put the file's time back afterwards, as if the disk itself had changed it."""
    before = index.stat()
    yield
    os.utime(index, ns=(before.st_atime_ns, before.st_mtime_ns))


def found(work, words="workers"):
    return [hit["id"] for hit in work.search(words)]


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO words (words) VALUES ('delete-all')",
        "DELETE FROM found WHERE rowid = 4",
        "DELETE FROM words_data WHERE id > 10",
        "UPDATE found SET clock = 1000",
        "DROP TABLE found",
    ],
)
def test_an_index_that_lost_rows_is_rebuilt(claude, said, index, sql):
    alter(index, sql)
    assert found(claude) == [said[2]]


def test_an_index_with_a_changed_word_or_cut_short_is_rebuilt(claude, said, index):
    for damage in (lambda data: data.replace(b"rker", b"rkex"), lambda data: data[:5000], lambda data: b""):
        damaged = damage(index.read_bytes())
        assert damaged != index.read_bytes()
        index.write_bytes(damaged)
        assert found(claude) == [said[2]]


def test_damage_that_only_the_query_meets_is_mended_too(claude, said, index):
    with unnoticed(index):
        alter(index, "DELETE FROM words_data WHERE id > 10")
    assert found(claude) == [said[2]]


def test_an_altered_index_cannot_invent_a_hit(claude, index):
    with unnoticed(index):
        alter(index, "INSERT INTO words (rowid, text, names) SELECT max(rowid), 'neap', '' FROM found")
    assert found(claude, "neap") == []


@pytest.mark.parametrize("is_same_ledger", [False, True])
def test_an_index_from_another_ledger_or_from_later_on_is_rebuilt(claude, said, index, tmp_path, is_same_ledger):
    if is_same_ledger:
        claude.backup(tmp_path / "other")
    else:
        (tmp_path / "other").mkdir()
    with (Workspace.open if is_same_ledger else Workspace.init)(tmp_path / "other", agent="codex") as other:
        with other.batch():
            for number in range(20):
                other.claim(f"Other workers, {number}")
        assert other.search("workers")
        for file in other.layout.local.glob("search.db*"):
            shutil.copy2(file, index.parent)
    mine = claude.claim("More workers")
    assert set(found(claude)) == {said[2], mine.id}


def test_a_sound_index_is_not_built_again(claude, said, index, indexed):
    newer = claude.claim("Spring tide")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(found, [claude] * 8)) == [[said[2]]] * 8
    with claude.batch():
        assert found(claude) == [said[2]]
    assert indexed == {said[2], newer.id}


def test_an_index_that_cannot_be_written_is_used_only_if_it_is_sound(claude, said, index, indexed):
    (lock := index.with_name("search.lock")).unlink()
    lock.mkdir()  # which, unlike a read-only folder, stops root too
    newer, before = claude.claim("More workers"), index.read_bytes()
    assert set(found(claude)) == indexed == {said[2], newer.id} and index.read_bytes() == before
    alter(index, "INSERT INTO words (words) VALUES ('delete-all')")
    assert set(found(claude)) == {said[2], newer.id}


def test_every_word_of_a_query_counts_up_to_the_limit(claude):
    words = " ".join(f"w{number:03}" for number in range(399))
    claim = claude.claim(f"{words} there")
    assert len(f"{words} there") == 2000 and found(claude, f"{words} there") == [claim.id]
    assert found(claude, f"{words} other") == []
    for query in (f"{words} there.", "\ufdfa" * 200):
        with pytest.raises(Refused, match="at most 2,000 characters"):
            claude.search(query)


def test_a_long_text_is_quoted_where_the_words_are(claude):
    claude.claim("word abc " * 5000 + "the spring tide " + "word abc " * 100_000)
    (hit,) = claude.search("word spring " + "word abc " * 200)
    assert hit["snippet"][0] == hit["snippet"][-1] == "…" and len(hit["snippet"]) < 200
    assert "spring" in [hit["snippet"][start:end] for start, end in hit["marks"]]


def test_the_command_takes_text_that_looks_like_an_option(claude, said, handoff_here):
    assert handoff_here("search", "--dry-run").stdout.startswith(
        f"{said[7][:8]} claim [claude | 2026-03-02 09:00 | reported"
    )
    assert json.loads(handoff_here("search", "nothing", "at", "all", "--json").stdout) == []


def test_the_command_reads_a_query_from_stdin_up_to_the_limit(claude, said, handoff):
    assert handoff("search", "-", stdin="workers\r\n").stdout.startswith(said[2][:8])
    assert "at most 2,000 characters" in handoff("search", "-", stdin="word " * 300_000, exits=1).stderr


def test_a_snippet_says_what_was_rejected_abandoned_or_only_planned(claude):
    claude.decide("Queue jobs in Postgres", because="one less service", rejected=[("Redis", "it loses jobs")])
    claude.seam(goal="Jobs", stopped="It works", next="Add retries", abandoned="Celery workers")
    for word, label in (("Redis", "rejected"), ("Celery", "abandoned"), ("Add", "next")):
        (hit,) = claude.search(word)
        assert f"{label}: {word}" in hit["snippet"]
        assert [hit["snippet"][start:end] for start, end in hit["marks"]] == [word]
    assert not claude.search("rejected")
