import pytest

from handoff_ledger.importers.readers.dispatch import read_bytes
from tests.workspace.importers.reading import read_paths


@pytest.fixture
def sample(samples):
    (file,) = read_paths([samples / "03-handshake"])
    return file


def read(text):
    return read_bytes("HANDSHAKE.md", text.encode())


def signed(file):
    return [(claim.text, claim.author) for claim in file.claims]


def test_the_sample_gives_its_project_roster_and_orders(sample):
    assert (sample.project.name, sample.project.author) == ("Crumbline", "operator")
    assert sample.project.about.startswith("Crumbline takes next-day orders")
    assert [(agent.name, agent.engine, agent.last_active) for agent in sample.agents] == [
        ("claude", "Claude Code", "2026-03-06"),
        ("codex", "Codex CLI", "2026-03-06"),
        ("gemini", "Gemini CLI", "2026-03-03"),
    ]
    assert [(order.author, order.date) for order in sample.orders] == [
        ("operator", "2026-02-20"),
        ("operator", "2026-02-24"),
    ]
    assert sample.other == ()
    assert sample.original == sample.path.read_bytes()


def test_the_sample_gives_each_claim_its_section_author_date_and_state(sample):
    assert [(claim.owner or claim.section, claim.author, claim.date, claim.state) for claim in sample.claims] == [
        ("primer", "claude", "2026-02-21", "reported"),
        ("manifold", "codex", "2026-03-05", "partly"),
        ("manifold", "claude", "2026-03-04", "contradicted"),
        ("manifold", None, None, "reported"),
        ("genesis", "claude", "2026-02-23", "confirmed"),
        ("manifest", "codex", "2026-03-06", "verified"),
        ("manifest", "gemini", "2026-03-02", "verified"),
        ("claude", "claude", "2026-03-03", "verified"),
        ("claude", "claude", "2026-03-06", "reported"),
        ("codex", "codex", "2026-03-06", "verified"),
        ("codex", "codex", "2026-03-06", "reported"),
    ]
    (warning,) = sample.warnings
    assert "label printer" in warning and "no author" in warning


def test_the_sample_gives_its_decision_and_gap(sample):
    (decision,), (gap,) = sample.decisions, sample.gaps
    assert (decision.author, decision.date, decision.witnesses) == (None, "2026-02-26", ("claude", "codex"))
    assert decision.because.endswith("in one week, both times from rounding floats.")
    assert [alternative.option for alternative in decision.rejected] == ["Decimal column"]
    assert (gap.recover_from, gap.text[:17]) == ("gemini", "Why Sunday orders")


def test_a_contradiction_links_to_its_claim_or_keeps_the_logged_wording(sample):
    resolved, still_open = sample.contradictions
    assert (still_open.author, still_open.resolution) == ("codex", None)
    assert sample.claims[still_open.claim_index].text == "The cutoff is enforced on the server."
    assert (resolved.author, resolved.claim_author, resolved.claim_index) == ("claude", "gemini", None)
    assert resolved.claim_text == "menu.json is edited by hand"
    assert (resolved.resolution.author, resolved.resolution.date) == ("operator", "2026-03-02")


@pytest.mark.parametrize(
    "body",
    [
        "[ann | 2026-03-04]\none\n[bo | 2026-03-04]\ntwo",
        "[ann | 2026-03-04]\n\none\n\n[bo | 2026-03-04]\n\ntwo",
        "one\n[ann | 2026-03-04]\ntwo\n[bo | 2026-03-04]",
        "one\n\n[ann | 2026-03-04]\n\ntwo\n\n[bo | 2026-03-04]",
        "one [ann | 2026-03-04]\ntwo [bo | 2026-03-04]",
        "**[Ann | 2026-03-04]** one\n`[BO|2026-03-04|verified]` two",
        "1. one [ann | 2026-03-04]\n   - two [bo | 2026-03-04]",
        "- one\n  [ann | 2026-03-04]\n- two\n  [bo | 2026-03-04]",
    ],
)
def test_a_stamp_signs_its_own_entry_wherever_it_stands(body):
    assert signed(read(f"## § ACTIVE MANIFOLD\n{body}")) == [("one", "ann"), ("two", "bo")]


def test_a_stamp_above_a_list_signs_its_items_but_not_a_later_paragraph():
    file = read("## § ACTIVE MANIFOLD\n[ann | 2026-03-04]\n- one\n- two\n\nthree")
    assert signed(file) == [("one", "ann"), ("two", "ann"), ("three", None)]


@pytest.mark.parametrize(
    "text", ["see [bo | 2026-03-04] above", "the type is [int | str]", "see [[Notes | 2026-03-04]]"]
)
def test_brackets_that_are_no_stamp_stay_text(text):
    assert signed(read(f"## § ACTIVE MANIFOLD\n{text}")) == [(text, None)]


def test_an_own_section_vouches_for_unsigned_entries_but_not_for_those_of_unknown_origin():
    file = read("## APPEND — ann\n- one\n- two [ORIGIN: ◌ — needs attribution]\n### Later\n- three")
    assert signed(file) == [("one", "ann"), ("two", None), ("three", "ann")]
    assert file.claims[2].heading == "Later"


@pytest.mark.parametrize("heading", ["### Standing orders", "**Standing orders**", "### Append-only notes"])
def test_a_subheading_in_an_own_section_opens_no_other_section(heading):
    file = read(f"## APPEND — ann\n\n{heading}\n- one")
    assert (signed(file), file.orders) == ([("one", "ann")], ())


def test_code_stays_with_its_entry_and_gives_no_orders():
    code = "```\n## § STANDING ORDERS\n- obey [operator | 2026-03-04]\n```"
    file = read(f"## APPEND — ann\nIt printed:\n\n{code}")
    assert (signed(file), file.orders) == ([(f"It printed:\n{code}", "ann")], ())


def test_free_prose_comes_in_as_unattributed_claims_with_a_warning():
    file = read("# Notes\nThe cache is\nshared.\n\n- one\n- two")
    assert signed(file) == [("The cache is shared.", None), ("one", None), ("two", None)]
    assert "none of a handshake's sections" in file.warnings[0]


def test_an_ambiguous_date_warns_and_the_rest_of_the_stamp_holds():
    file = read("## § ACTIVE MANIFOLD\n- one [ann | 03/04/2026 | Σ.✓]")
    assert [(claim.author, claim.date, claim.state) for claim in file.claims] == [("ann", None, "verified")]
    assert file.warnings[0].startswith('Line 2: The date "03/04/2026" is ambiguous')


def test_decisions_are_read_with_bold_labels_bullets_and_rules():
    file = read(
        "## § REASONING ARCHIVE\nOldest first.\n\n[ann | 2026-03-04]\n**Decision:** one\n- **Because:** why\n"
        "- **Rejected:**\n  - a - slow\n  - b\nDATE: 2026-03-05\n---\n### DECISION: two"
    )
    one, two = file.decisions
    assert (one.text, one.because, one.author, one.date) == ("one", "why", "ann", "2026-03-05")
    assert [(alternative.option, alternative.why) for alternative in one.rejected] == [("a", "slow"), ("b", None)]
    assert (two.text, two.because, two.author) == ("two", None, None)
    assert [kept.text for kept in file.other] == ["Oldest first."]
    assert any("gives no reason" in warning for warning in file.warnings)


@pytest.mark.parametrize(
    ("claim", "logged", "index"),
    [
        ("A vs B is settled [ann | 2026-03-04]", "a vs b is settled vs it is not", 0),
        ("The cache is always shared [ann | 2026-03-04 | Σ.⊠]", "cache is shared vs no", 0),
        ("The cache is not shared [ann | 2026-03-04]", "the cache is shared vs no", None),
        ("The cache is shared [cy | 2026-03-04 | Σ.⊠]", "the cache is shared vs no", None),
    ],
)
def test_a_contradiction_is_linked_only_to_the_claim_that_it_names(claim, logged, index):
    file = read(
        f"## § ACTIVE MANIFOLD\n- {claim}\n## § CONTRADICTION LOG\n"
        f"[2026-03-05] [bo] CONTRADICTS [§ ACTIVE MANIFOLD] by [ann]: {logged}\nRESOLUTION: pending"
    )
    assert [(one.claim_index, one.resolution) for one in file.contradictions] == [(index, None)]


def test_gaps_are_told_apart_without_blank_lines():
    file = read("## § RECOVERY GAPS\n[GAP — needs recovery from ann] one\n[gap - needs recovery from Bo]\ntwo\n- three")
    assert [(gap.text, gap.recover_from) for gap in file.gaps] == [("one", "ann"), ("two", "bo"), ("three", None)]


def test_a_roster_may_be_a_list_and_its_remarks_are_claims():
    file = read("## § SHIP STATE\n- **ann** — tests — Codex CLI — 2026-03-04\n- Note: nobody works on Sundays")
    assert [(agent.name, agent.role, agent.engine) for agent in file.agents] == [("ann", "tests", "Codex CLI")]
    assert [(claim.section, claim.text) for claim in file.claims] == [("roster", "Note: nobody works on Sundays")]


def test_an_empty_section_and_a_comment_give_no_entries():
    file = read("## § STANDING ORDERS\n<!-- one\na line -->\n_None yet._\n## § RECOVERY GAPS\n(none)")
    assert (file.orders, file.gaps, file.warnings) == ((), (), ())
    assert file.other[0].text == "<!-- one\na line -->"
