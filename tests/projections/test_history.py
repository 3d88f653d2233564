import pytest

from tests.system.histories.copies import copy_of, pull


@pytest.fixture
def stranger(operator, tmp_path):
    with copy_of(operator, "there", home=tmp_path / "other-home") as there, there.acting_as("codex") as codex:
        yield codex


def time_of(work, event):
    return work.log(limit=1, at=event)[0]["time"]


def test_a_clock_set_back_misplaces_only_its_own_events(claude, clock):
    clock.advance(days=2)
    claude.claim("Said on the third day")
    clock.advance(days=-1)
    early = claude.claim("Said with a slow clock")
    by_time, by_event = claude.show(at=time_of(claude, early)).text, claude.show(at=early).text
    assert "slow clock" in by_time and "third day" not in by_time
    assert "slow clock" in by_event and "third day" in by_event


def test_an_event_dated_before_the_ledger_began_can_be_read_at_its_time(claude, clock):
    clock.advance(days=-30)
    early = claude.claim("Said with a slow clock")
    assert "slow clock" in claude.show(at=time_of(claude, early)).text


def test_a_machine_has_no_effect_until_it_is_admitted_and_the_past_stays_as_it_was_seen(operator, stranger):
    stranger.claim("From the laptop")
    pull(operator, stranger)
    before = operator.order("Keep the gauges dry")
    seen = operator.show().text
    assert "From the laptop" not in seen and "1 event from a machine not yet admitted" in seen
    operator.admit(operator.keys()["waiting"][0]["id"])
    assert "From the laptop" in operator.show().text and "not yet admitted" not in operator.show().text
    assert operator.show(at=before).text == seen
    assert operator.verify().status == "intact"


def test_a_time_brings_the_admission_that_its_events_need_even_from_a_later_chain(operator, stranger, clock):
    claim = stranger.claim("From the laptop")
    pull(operator, stranger)
    clock.advance(days=1)
    with copy_of(operator, "third") as third:
        third.admit(third.keys()["waiting"][0]["id"])
        assert "From the laptop" in third.show(at=time_of(third, claim)).text


def test_events_that_arrive_late_are_replayed_though_none_is_the_newest(operator):
    with copy_of(operator, "there") as there:
        there.claim("From the other copy")
        for number in range(4):
            operator.claim(f"Fact {number}")
        pull(operator, there)
    assert "From the other copy" in (operator.root / "HANDSHAKE.md").read_text(encoding="utf-8")
