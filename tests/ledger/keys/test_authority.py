"""What the verifier makes of events that are validly signed, but by the wrong key or in the wrong place."""

import pytest

from ledger.format.notes import Signer

NEW_CHAIN = {"chain": "c" * 32, "seq": 0, "prev": None}


def enrolling(signer):
    return {"type": "enrol", "refs": {"key": str(signer.verifier)}}


def opening(machine, after):
    return {**NEW_CHAIN, "type": "chain", "seen": [after.id], "refs": {"machine": str(machine.verifier)}}


def test_a_key_that_was_never_enrolled_cannot_sign_and_repair_leaves_its_event_out(story):
    truth = story.lasting()
    forged = story.forge(Signer("claude"), story.events()[-1], checkpoint=False)
    assert [(problem.kind, problem.event) for problem in story.inspect().problems] == [("unauthorised", forged.id)]
    recovery = story.recover()
    assert (recovery.after.problems, recovery.after.remarks) == ([], [])
    assert story.lasting() == truth


def test_an_agent_cannot_sign_under_another_name(story):
    story.forge(story.key("codex"), story.events()[-1], actor="claude")
    assert story.kinds() == ["malformed"]


def test_an_agent_cannot_enrol_a_key(story):
    story.forge(story.key("claude"), story.events()[-1], **enrolling(Signer("friend")))
    assert story.kinds() == ["unauthorised"]


@pytest.mark.parametrize("name", ["operator", "machine", "Upper"])
def test_a_machine_cannot_enrol_a_name_that_is_no_agents(story, name):
    story.forge(story.key("machine"), story.events()[-1], **enrolling(Signer(name)))
    assert story.kinds() == ["unauthorised"]


def test_the_newest_enrolment_replaces_the_earlier(story):
    old = story.key("claude")
    (story.home.keys_folder(story.ledger) / "claude.key").unlink()
    tip = story.say("with a new key")
    assert story.kinds() == []
    story.forge(old, tip)
    assert story.kinds() == ["unauthorised"]


def test_an_enrolment_of_an_unknown_version_has_no_effect(story):
    friend = Signer("friend")
    tip = story.forge(story.key("machine"), story.events()[-1], v=2, **enrolling(friend))
    assert story.kinds() == []
    story.forge(friend, tip)
    assert story.kinds() == ["unauthorised"]


def test_the_operator_signs_on_any_chain_and_an_agent_only_where_it_was_enrolled(story):
    tip = story.forge(story.key("machine"), story.events()[-1], **opening(story.key("machine"), story.events()[-1]))
    tip = story.forge(story.key("operator"), tip)
    assert story.kinds() == []
    story.forge(story.key("claude"), tip)
    assert story.kinds() == ["unauthorised"]


def test_a_chain_is_opened_by_the_machine_that_it_names(story):
    story.forge(Signer("machine"), story.events()[-1], **opening(story.key("machine"), story.events()[-1]))
    assert story.kinds() == ["unauthorised"]


@pytest.mark.parametrize("place", [{}, NEW_CHAIN])
def test_a_second_init_appoints_no_operator(story, place):
    usurper, tip = Signer("operator"), story.events()[-1]
    refs = {"operators": [str(usurper.verifier)], "machine": str(story.key("machine").verifier)}
    story.forge(usurper, tip, type="init", refs=refs, seen=[tip.id] if place else [], **place)
    assert story.kinds() == ["unauthorised"]


@pytest.mark.parametrize("fields", [{"clock": 12}, {"seq": 11}, {"prev": None}, {"chain": "c" * 32}])
def test_an_event_must_follow_from_its_parents(story, fields):
    truth = story.lasting()
    story.forge(story.key("claude"), story.events()[-1], checkpoint=False, **fields)
    assert story.kinds() == ["link"]
    story.recover()
    assert story.lasting() == truth


@pytest.mark.parametrize("body", [b'{"b":1,"a":2}', b"[]", b"\xff"])
def test_a_body_must_be_a_canonical_object(story, body):
    story.forge(story.key("claude"), story.events()[-1], body=body)
    assert story.kinds() == ["malformed"]


def test_both_sides_of_a_fork_are_kept_and_the_next_write_opens_a_chain_that_sees_both(story):
    events = story.events()
    rival = story.forge(story.key("claude"), events[6])
    truth = story.lasting()
    assert story.kinds() == ["fork"]
    recovery = story.recover()
    assert ([problem.kind for problem in recovery.after.problems], recovery.set_aside) == (["fork"], None)
    assert story.lasting() == truth
    written = story.say()
    opener = next(event for event in story.events() if event.chain == written.chain)
    assert (opener.type, opener.parents) == ("chain", sorted([rival.id, events[-1].id]))


def test_unknown_types_versions_and_header_keys_verify_and_are_counted(story):
    tip = story.events()[-1]
    for fields in ({"type": "prophecy"}, {"v": 2}, {"colour": "red"}):
        tip = story.forge(story.key("claude"), tip, **fields)
    inspection = story.inspect(known={("init", 1), ("enrol", 1), ("claim", 1)})
    assert (inspection.problems, inspection.unknown) == ([], 3)


def test_one_bad_signature_among_many_chunks_is_found_unless_the_check_is_quick(copy):
    with copy.writing() as writer:
        tip = [writer.append("claude", "claim", {}, {}) for _ in range(300)][-1]
    impostor = Signer("claude")
    impostor.verifier = copy.key("claude").verifier
    forged = copy.forge(impostor, tip)
    with copy.writing() as writer:
        for _ in range(1500):
            writer.append("claude", "claim", {}, {})
    told = []
    inspection = copy.inspect(progress=lambda *counts: told.append(counts))
    assert [(problem.kind, problem.event) for problem in inspection.problems] == [("signature", forged.id)]
    assert (inspection.trusted, told) == (302, [(1000, 1803), (1803, 1803)])
    assert copy.kinds(quick=True) == []
