"""Words typed into a generated file stay in sight until someone adopts or dismisses them."""

import textwrap

import pytest

from cli.attention import in_brief, whole_list
from handoff_ledger.files import typed_in
from ledger.errors import Refused

WARNING = "Do not touch the payments table"


@pytest.fixture
def file(root, claude):
    claude.claim("The cache is per process, and a_b is <not> shared between the workers of one machine")
    return root / "HANDSHAKE.md"


def type_in(file, words=WARNING):
    file.write_text(file.read_text().replace("\n", f"\n{words}\n", 1))


def rescue(work):
    return work.render()["rescued"]["HANDSHAKE.md"]


def waiting(work):
    return [edit["text"] for edit in work.typed_in()]


def assert_in_sight(work):
    (item,) = [one for one in work.audit() if one["kind"] == "typed-in"]
    assert WARNING in item["message"] and "unknown origin" in item["message"]
    assert item["message"] in work.resume().text
    assert WARNING in "".join(in_brief("", whole_list(work), work.agent, 3))
    (hit,) = work.search("payments")
    assert hit["state"] == "unknown origin" and WARNING in hit["snippet"]


def test_words_are_in_sight_before_and_after_the_write_that_rescues_them(file, claude, agent):
    type_in(file)
    assert_in_sight(agent("codex"))
    written = claude.note("Carrying on")
    assert WARNING not in file.read_text() and WARNING in " ".join(written.warnings)
    assert_in_sight(agent("codex"))
    assert claude.verify().intact


def test_a_rescue_that_names_no_words_is_read_and_an_old_ledger_is_not_flooded(file, operator, monkeypatch):
    with monkeypatch.context() as release:
        release.setattr(typed_in, "fields_for", lambda state, report: {})
        for words in [*(f"Mind gate {number}" for number in range(6)), WARNING, "***"]:
            type_in(file, words)
            rescue(operator)
    assert waiting(operator) == [WARNING, *(f"Mind gate {number}" for number in (5, 4, 3, 2))]
    assert "Mind gate 0" in operator.search("gate 0")[0]["snippet"]
    for edit in operator.typed_in()[1:]:
        operator.retract(edit["id"])
    assert_in_sight(operator)


def test_only_the_operator_dismisses_and_an_agent_cannot_get_round_that(file, operator, claude):
    type_in(file)
    key = rescue(claude)
    with pytest.raises(Refused, match="operator"):
        claude.retract(key)
    claim = claude.confirm(key)
    shown = claude.show(claim).data
    assert (shown["actor"], shown["text"], shown["state"]) == ("claude", WARNING, "reported")
    assert waiting(claude) == [] and WARNING in file.read_text()
    claude.retract(claim)
    assert waiting(claude) == [WARNING]
    operator.retract(key, why="Done")
    assert waiting(claude) == []
    assert "unknown origin, dismissed" in [hit["state"] for hit in claude.search("payments")]
    type_in(file)
    rescue(claude)
    assert waiting(claude) == [WARNING]


def test_an_adoption_that_names_a_claim_with_other_words_hides_nothing(file, operator, claude):
    type_in(file)
    rescue(claude)
    refs = {"target": claude.typed_in()[0]["id"], "claim": claude.claim("All is well").id}
    claude._record("adoption", refs=refs)
    assert waiting(operator) == [WARNING]
    operator.retract(refs["target"])
    claude._record("adoption", refs=refs | {"claim": claude.claim("Still well").id})
    assert waiting(operator) == []


def wrapped(text):
    wrapper = textwrap.TextWrapper(32, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(line.replace("\\", "")) for line in text.split("\n"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: wrapped(text).encode(), []),
        (lambda text: text.replace("- ", "* ").replace("|", " | ").encode("utf-16"), []),
        (lambda text: text[: text.rindex("<!--")].encode(), []),
        (lambda text: wrapped(f"{text}\n{WARNING}").encode(), [WARNING]),
        (lambda text: f"{text}Café is shut\n".replace("\n", "\r\n").encode("utf-16"), ["Café is shut"]),
        (
            lambda text: text.replace("per process", "per host").encode(),
            ["The cache is per host, and a_b is &lt;not> shared between the workers of one machine"],
        ),
        (lambda text: f"{text}not shared\n".encode(), ["not shared"]),
        (lambda text: f"{text}- Ship it [operator | 2026-03-02 | confirmed] `12345678`\n".encode(), ["Ship it"]),
        (
            lambda text: text.replace("process,", "process WRONG see the log,").encode(),
            ['WRONG see the log (in the line "The cache is per process…")'],
        ),
    ],
)
def test_only_added_words_count(file, claude, change, words):
    file.write_bytes(change(file.read_text()))
    assert waiting(claude) == words
    rescue(claude)
    assert waiting(claude) == words


def test_a_stale_copy_adds_nothing_and_a_repeated_edit_shows_once(file, operator, claude):
    wrong = claude.claim("Tides are rounded to the hour")
    stale = file.read_text()
    claude.retract(wrong)
    for text in (stale, f"{stale}{WARNING}\n", f"{stale}{WARNING}\n", f"{stale}{WARNING}\nNor the ledger\n"):
        file.write_text(text)
        key = rescue(claude)
    assert waiting(claude) == ["Nor the ledger", WARNING]
    operator.retract(key)
    assert waiting(claude) == [WARNING]


def test_words_typed_into_a_handoff_are_seen(root, claude):
    claude.seam(goal="Port the tables", stopped="Halfway", next="Finish them")
    (file,) = (one for one in (root / ".handoff/handoffs").glob("*.md") if one.name != "INDEX.md")
    type_in(file)
    assert waiting(claude) == [WARNING]


def test_a_paste_is_bounded_masked_and_erased_by_redact(file, root, operator, claude):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL2oR4"
    type_in(file, f"{WARNING} {token}\n" + "\n".join(f"Row {number} of a long log" for number in range(400)))
    key = rescue(claude)
    (text,) = waiting(claude)
    assert len(text) < 4100 and token not in text and "[masked" in text
    with pytest.raises(Refused, match="too many"):
        claude.confirm(key)
    operator.redact(key, why="Private")
    assert waiting(claude) == [] and claude.search("payments") == []


def test_a_hand_kept_file_that_init_imported_has_no_typed_in_words(root, operator):
    (other := root.parent / "other").mkdir()
    (other / "HANDSHAKE.md").write_text(f"# Notes\n\n{WARNING}\n")
    with type(operator).init(other, agent="operator") as work:
        assert work.log(type="backup") and waiting(work) == []
