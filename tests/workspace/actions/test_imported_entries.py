"""What the handshake's rules say of entries that came from a hand-kept file."""

import pytest

from handoff_ledger import Refused

HAND_KEPT = """\
# HANDSHAKE

## § STANDING ORDERS

- Never deploy at night [operator | 2026-02-01 | Σ.⊤]

## § ACTIVE MANIFOLD

- The cache is per process [gemini | 2026-02-02 | Σ.⊤]
- The harbour list is out of date

## § CONTRADICTION LOG

[2026-02-03] [codex] CONTRADICTS [ACTIVE MANIFOLD] by [gemini]: Tides are hourly vs They come every six minutes
RESOLUTION: Six minutes it is [operator | 2026-02-04]
"""


@pytest.fixture
def hand_kept(tmp_path):
    path = tmp_path / "old" / "HANDSHAKE.md"
    path.parent.mkdir()
    path.write_text(HAND_KEPT, "utf-8")
    return path


def in_effect(work):
    """Whether the file's order, confirmation and resolution each count."""
    claim = next(event for event in work.log(type="claim") if "per process" in event["summary"])
    return (
        bool(work.show("orders")["entries"]),
        work.show(claim["id"])["state"] == "confirmed",
        not work.show("contradictions")["entries"],
    )


def test_imported_orders_confirmations_and_resolutions_take_effect_if_the_operator_imports_them(operator, hand_kept):
    operator.import_files([hand_kept])
    assert in_effect(operator) == (True, True, True)


def test_what_an_agent_imported_takes_effect_only_once_the_operator_confirms_it(operator, claude, hand_kept):
    claude.import_files([hand_kept])
    (source,) = claude.log(type="import")
    with pytest.raises(Refused, match="Only the operator"):
        claude.confirm(source["id"], evidence="I read the file")
    assert in_effect(claude) == (False, False, False)
    operator.confirm(source["id"])
    assert in_effect(claude) == (True, True, True)


def test_an_entry_of_unknown_origin_is_marked_as_needing_attribution(claude, hand_kept, section):
    claude.import_files([hand_kept])
    (line,) = [line for line in section("§ ACTIVE MANIFOLD").split("\n") if "harbour" in line]
    assert "[ORIGIN: ◌ — needs attribution]" in line
    assert "unattributed" in [finding["kind"] for finding in claude.audit()]


def test_an_imported_order_belongs_to_the_operator_once_it_is_in_force(operator, claude, hand_kept):
    hand_kept.write_text("# HANDSHAKE\n\n## § STANDING ORDERS\n\n- Never deploy at night\n- Always rebase\n", "utf-8")
    claude.import_files([hand_kept])
    confirmed, unconfirmed = (event["id"] for event in claude.log(type="order"))
    operator.confirm(confirmed)
    with pytest.raises(Refused, match="belongs to operator"):
        claude.retract(confirmed)
    with pytest.raises(Refused, match="belongs to claude"):
        operator.retract(unconfirmed)
    claude.retract(unconfirmed)
    operator.retract(confirmed)
    assert [claude.show(order)["status"] for order in (confirmed, unconfirmed)] == ["retracted", "retracted"]
