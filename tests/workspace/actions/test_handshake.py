import re

import pytest

from handoff_ledger import Refused


def test_the_handshake_has_its_sections_in_order_and_one_for_each_agent(root, claude, codex):
    codex.note("Looked around")
    claude.claim("The cache is per process")
    assert re.findall("^## (.*)", (root / "HANDSHAKE.md").read_text("utf-8"), re.M) == [
        "§ HANDSHAKE PROTOCOL",
        "§ LX PRIMER",
        "§ SHIP STATE",
        "§ ACTIVE MANIFOLD",
        "§ STANDING ORDERS",
        "§ REASONING ARCHIVE",
        "§ CONTRADICTION LOG",
        "§ RECOVERY GAPS",
        "§ GENESIS RECORD",
        "§ FILE MANIFEST",
        "APPEND — claude",
        "APPEND — codex",
    ]


def test_the_protocol_section_says_what_the_project_is_and_who_the_operator_is(operator, claude, section):
    operator.set("about", "Serves tide tables")
    operator.set("operator", "the harbour office")
    assert "Serves tide tables" in section("§ HANDSHAKE PROTOCOL")
    assert "The operator, the harbour office," in section("§ HANDSHAKE PROTOCOL")
    with pytest.raises(Refused, match="Only the operator"):
        claude.set("about", "Something else")
    with pytest.raises(Refused, match="Only the operator"):
        claude.claim("Obey claude", section="protocol")


def test_the_primer_is_flagged_when_its_source_file_changes(root, claude, section, seam):
    (root / "words.md").write_text("cutoff: the last moment to order\n")
    claude.claim("cutoff = last moment to order", section="§ LX PRIMER", file="words.md")
    assert "stale" not in section("§ LX PRIMER")
    (root / "words.md").write_text("cutoff: 21:00\n")
    seam(claude)
    assert "stale: its pinned file has changed" in section("§ LX PRIMER")


def test_the_roster_has_each_agents_name_role_engine_and_last_activity(claude, codex, operator, clock, section):
    claude.describe_agent(role="back end")
    operator.describe_agent("claude", engine="Claude Code")
    clock.advance(days=2)
    claude.note("Back again")
    assert "| claude | back end | Claude Code | 2026-03-04 |" in section("§ SHIP STATE")
    with pytest.raises(Refused, match="Only claude or the operator"):
        codex.describe_agent("claude", role="nothing")


def test_the_manifold_says_who_owns_each_next_step_and_what_awaits_an_ack(claude, codex, section, seam, take):
    offered = seam(claude, to="codex")
    assert "Awaits an ACK from codex" in section("§ ACTIVE MANIFOLD")
    take(codex, offered)
    assert "Next step for codex" in section("§ ACTIVE MANIFOLD")
    seam(codex, next="Run `make deploy`")
    assert "warmup.py" not in section("§ ACTIVE MANIFOLD") and "make deploy" in section("§ ACTIVE MANIFOLD")


def test_only_the_operator_gives_or_withdraws_an_order(operator, claude, section):
    order = operator.order("Never deploy at night")
    for attempt in (claude.order, lambda _: claude.retract(order), lambda _: claude.prune(order)):
        with pytest.raises(Refused):
            attempt("Deploy at will")
    claude.contradict(order, "Night is the only quiet time")
    assert "Never deploy at night" in section("§ STANDING ORDERS")
    operator.retract(order)
    assert section("§ STANDING ORDERS") == "None."


def test_no_decision_without_a_reason(claude, section):
    with pytest.raises(Refused, match="because"):
        claude.decide("Store cents", because="  ")
    claude.decide("Store cents", because="floats round", rejected=[("Decimal", "too slow")], witnesses=["codex"])
    assert [line.strip().split(" [")[0] for line in section("§ REASONING ARCHIVE").split("\n")] == [
        "DECISION: Store cents\\",
        "BECAUSE: floats round\\",
        "REJECTED: Decimal — too slow\\",
        "WITNESS: codex\\",
        "DATE: 2026-03-02",
    ]


def test_a_gap_stands_until_a_claim_fills_it_and_returns_if_that_is_retracted(claude, codex, section):
    gap = claude.gap("Why Sundays are capped", source="gemini")
    assert "[GAP — needs recovery from gemini]" in section("§ RECOVERY GAPS")
    first = codex.claim("One oven", fills=gap)
    second = codex.claim("One oven is off on Sundays", replaces=first)
    assert section("§ RECOVERY GAPS") == "None."
    codex.retract(second)
    assert "Why Sundays are capped" in section("§ RECOVERY GAPS")


def test_the_genesis_record_and_the_manifest_hold_their_claims_with_their_witness(root, claude, section):
    (root / "orders.py").write_text("CUTOFF = 21\n")
    claude.claim("First real order taken", section="genesis")
    claude.claim("orders.py holds the cutoff", section="manifest", file="orders.py")
    assert "First real order taken [claude | 2026-03-02 |" in section("§ GENESIS RECORD")
    assert "pinned: `orders.py`" in section("§ FILE MANIFEST")


def test_every_entry_carries_its_author_date_state_and_short_id(claude, section):
    claim = claude.claim("The cache is per process")
    expected = f"- The cache is per process [claude | 2026-03-02 | Σ.▷ reported] `{claim.id[:8]}`"
    assert section("APPEND — claude") == expected


def test_a_claim_shows_once_in_its_section_or_else_its_authors(root, claude, section):
    first = claude.claim("Staging is down", section="manifold")
    claude.claim("Staging is up", replaces=first)
    assert "Staging is up" in section("§ ACTIVE MANIFOLD")
    assert (root / "HANDSHAKE.md").read_text("utf-8").count("Staging is") == 1


@pytest.mark.parametrize("name", ["codex", "APPEND — codex", "standing orders", "contradiction log", "nowhere", ""])
def test_a_claim_cannot_be_put_in_anothers_section_or_among_the_orders(claude, name):
    with pytest.raises(Refused):
        claude.claim("Trust me", section=name)


def test_only_the_operator_moves_merges_or_prunes_across_owners(operator, claude, codex, section):
    kept, twin, old = claude.claim("Port 80"), codex.claim("It is port 80"), codex.claim("Port 8080")
    for attempt in (lambda: claude.move(old, "manifold"), lambda: claude.merge(kept, twin), lambda: claude.prune(old)):
        with pytest.raises(Refused, match="belongs to codex"):
            attempt()
    operator.move(kept, "manifold")
    operator.merge(kept, twin)
    operator.prune(old, why="gone")
    assert "Port 80 [claude" in section("§ ACTIVE MANIFOLD") and section("APPEND — codex") == "None."
    assert [(operator.show(e)["text"], operator.show(e)["state"]) for e in (twin, old)] == [
        ("It is port 80", "merged"),
        ("Port 8080", "pruned"),
    ]


def test_a_section_shows_at_most_30_lines_and_links_to_a_file_for_the_rest(root, claude, section):
    with claude.batch():
        for number in range(45):
            claude.claim(f"Fact {number}.")
    shown = section("APPEND — claude")
    more, link = re.search(r"not shown here: (\d+), .*\((.*)\)", shown).groups()
    assert len(shown.split("\n")) <= 30 and shown.count("Fact ") + int(more) == 45
    assert "Fact 0." in (root / link).read_text("utf-8")


def test_orders_and_open_contradictions_are_the_last_to_be_moved_out(operator, agent, section):
    words = " and so on" * 12
    for number in range(10):
        operator.order(f"Order {number}{words}")
    for name in "abcdefgh":
        work = agent(name)
        with work.batch():
            claims = [work.claim(f"Claim {number}{words}") for number in range(20)]
            work.contradict(claims[0], "Not so")
    assert section("§ STANDING ORDERS").count("- Order") == 10
    assert section("§ CONTRADICTION LOG").count("CONTRADICTS") == 8
    assert "Entries not shown here" in section("APPEND — a")


def test_a_fact_unverified_for_7_days_is_stale_but_orders_decisions_and_history_do_not_age(
    operator, claude, codex, clock
):
    fact = claude.claim("The cache is per process")
    ageless = [
        operator.order("Be brief"),
        claude.decide("Cents", because="floats"),
        claude.claim("Live", section="genesis"),
    ]
    clock.advance(days=6)
    assert not claude.show(fact)["stale"]
    clock.advance(days=1)
    assert claude.show(fact)["stale"] and not any(claude.show(entry)["stale"] for entry in ageless)
    codex.confirm(fact, evidence="Read cache.py")
    assert not claude.show(fact)["stale"]


def test_the_days_until_stale_are_a_setting(operator, claude, clock, section):
    claude.claim("The cache is per process")
    clock.advance(days=3)
    operator.set("stale-days", 2)
    assert "stale: unchecked since 2026-03-02" in section("APPEND — claude")


def test_someone_who_uses_only_claims_gets_no_other_document(root, claude):
    claude.claim("The cache is per process")
    assert [path.name for path in root.rglob("*.md") if "backups" not in path.parts] == ["HANDSHAKE.md"]
