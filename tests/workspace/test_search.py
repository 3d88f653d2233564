import json
import random
import sqlite3
from contextlib import closing

import pytest

from handoff_ledger import Workspace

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


def test_an_altered_index_cannot_invent_a_hit(root, claude):
    claude.claim("Spring tide")
    claude.search("spring")
    with closing(sqlite3.connect(root / ".handoff/local/search.db")) as index, index:
        index.execute("INSERT INTO words (rowid, text, names) SELECT max(rowid), 'neap', '' FROM found")
    assert claude.search("neap") == []


def test_the_command_takes_text_that_looks_like_an_option(claude, said, handoff):
    assert handoff("search", "--dry-run").stdout.startswith(
        f"{said[7][:8]} claim [claude | 2026-03-02 09:00 | reported"
    )
    assert json.loads(handoff("search", "nothing", "at", "all", "--json").stdout) == []
