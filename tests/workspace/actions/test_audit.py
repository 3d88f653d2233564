def kinds(work, **given):
    return {finding["kind"] for finding in work.audit(**given)}


def test_audit_lists_what_needs_attention(claude, codex, clock, seam):
    assert claude.audit() == []
    with claude.batch():
        claims = [claude.claim(f"Fact {number}") for number in range(31)]
        for _ in range(16):
            seam(claude, to="gemini")
        claude.gap("Why 40", source="gemini")
    assert kinds(claude) == {"overlong", "unacknowledged", "rollup-due", "gap", "no-cross-checks"}
    resting = codex.claim("Rests on it", based_on=claims[0])
    codex.contradict(claims[0], "Not so")
    clock.advance(days=8)
    added = {"contradiction", "unsound", "stale", "dead-session"}
    assert kinds(claude) == {"overlong", "unacknowledged", "rollup-due", "gap"} | added
    assert resting.id[:8] in claude.audit()[0]["message"]


def test_two_readers_of_the_same_events_get_the_same_list(claude, codex, seam):
    codex.contradict(claude.claim("A fact"), "Not so")
    seam(claude, to="codex")
    codex.resume()
    assert claude.audit() == codex.audit() != []


def test_audit_reports_an_event_dated_well_before_one_that_it_had_seen(claude, clock):
    before = claude.claim("On time")
    clock.advance(days=-1)
    early = claude.claim("Early")
    claude.claim("After the early one")
    assert [finding["id"] for finding in claude.audit() if finding["kind"] == "clock"] == [early.id]
    assert kinds(claude, at=before) == set()
