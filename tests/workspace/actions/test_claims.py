import pytest

from handoff_ledger import Refused


def state(work, entry):
    return work.show(entry)["state"]


def test_a_claim_starts_as_reported_even_with_typed_evidence(claude):
    assert state(claude, claude.claim("The cache is per process", evidence="I am sure")) == "reported"


def test_each_state_is_shown_with_its_mark_and_plain_word(operator, claude, codex, section):
    claims = [claude.claim(f"Fact {number}") for number in range(5)]
    operator.confirm(claims[0])
    codex.confirm(claims[1], evidence="Saw it")
    codex.confirm(claims[2], evidence="Saw half", partly=True)
    codex.contradict(claims[3], "Not so")
    marks = ["Σ.⊤ confirmed", "Σ.✓ verified", "Σ.◐ partly verified", "Σ.⊠ contradicted", "Σ.▷ reported"]
    assert [line.split(" | ")[2].split("]")[0] for line in section("APPEND — claude").split("\n")] == marks


def test_typed_evidence_verifies_only_another_agents_claim(claude, codex):
    claim = claude.claim("The cache is per process")
    with pytest.raises(Refused, match="your own claim"):
        claude.confirm(claim, evidence="Really")
    with pytest.raises(Refused, match="only against evidence"):
        codex.confirm(claim)
    codex.confirm(claim, evidence="Read cache.py")
    assert state(claude, claim) == "verified"


def test_ones_own_claim_needs_a_run_or_a_file(root, claude):
    (root / "cache.py").write_text("tables = {}\n")
    by_run, by_file = claude.claim("It runs"), claude.claim("It is a dict")
    claude.confirm(by_run, run="exit 0")
    claude.confirm(by_file, file="cache.py:1")
    assert state(claude, by_run) == state(claude, by_file) == "verified"


def test_an_open_contradiction_outranks_every_other_state(operator, claude, codex):
    claim = claude.claim("The cache is per process", run="exit 0")
    codex.contradict(claim, "It is shared")
    operator.confirm(claim)
    assert state(claude, claim) == "contradicted"


def test_a_replacement_starts_afresh_and_leaves_the_earlier_text_in_history(operator, claude):
    first = claude.claim("Port 80")
    operator.confirm(first)
    second = claude.claim("Port 8080", replaces=first)
    assert (state(claude, first), state(claude, second)) == ("replaced", "reported")
    assert claude.show(first)["text"] == "Port 80"


@pytest.mark.parametrize("where", [None, "manifold"])
def test_only_its_author_replaces_or_retracts_an_entry_and_a_refusal_points_to_contradict(claude, codex, where):
    claim, decision = claude.claim("Port 80", section=where), claude.decide("Cents", because="floats")
    before = len(claude.log())
    for attempt in (
        lambda: codex.retract(claim),
        lambda: codex.claim("Port 81", replaces=claim),
        lambda: codex.decide("Euros", because="taste", replaces=decision),
    ):
        with pytest.raises(Refused, match="belongs to claude") as refusal:
            attempt()
        assert refusal.value.remedy.startswith("handoff contradict")
    assert len(claude.log()) == before


def test_a_contradiction_leaves_both_versions_visible_until_the_operator_resolves_it(operator, claude, codex, section):
    contradiction = codex.contradict(claude.claim("The cache is per process"), "It is shared")
    log = section("§ CONTRADICTION LOG")
    assert log.startswith("[2026-03-02] [codex] CONTRADICTS [APPEND — claude] by [claude]: The cache is per process")
    assert "vs It is shared" in log and "RESOLUTION" not in log
    for work in (claude, codex):
        with pytest.raises(Refused, match="Only the operator"):
            work.resolve(contradiction, uphold="claim")
        with pytest.raises(Refused, match="until the operator resolves it"):
            work.retract(contradiction)
    operator.resolve(contradiction, uphold="contradiction", note="Redis")
    assert "RESOLUTION: the contradiction stands. Redis [operator" in section("§ CONTRADICTION LOG")


@pytest.mark.parametrize(
    ("uphold", "after"), [("claim", "confirmed"), ("contradiction", "overturned"), ("neither", "overturned")]
)
def test_a_resolution_confirms_or_overturns_the_claim_once(operator, claude, codex, uphold, after):
    claim = claude.claim("The cache is per process")
    contradiction = codex.contradict(claim, "It is shared")
    with pytest.raises(Refused, match="Resolve its contradiction"):
        operator.resolve(claim, uphold=uphold)
    operator.resolve(contradiction, uphold=uphold)
    assert state(claude, claim) == after
    with pytest.raises(Refused, match="already resolved"):
        operator.resolve(contradiction, uphold=uphold)


def test_a_claim_stays_contradicted_while_any_contradiction_is_open(operator, claude, codex):
    claim = claude.claim("The cache is per process")
    first, _ = codex.contradict(claim, "It is shared"), codex.contradict(claim, "There is none")
    operator.resolve(first, uphold="claim")
    assert state(claude, claim) == "contradicted"


@pytest.mark.parametrize("how", ["retract", "replace", "prune"])
def test_retracting_or_replacing_a_claim_does_not_bury_its_contradiction(claude, codex, section, how):
    claim = claude.claim("The cache is per process")
    codex.contradict(claim, "It is shared")
    claude.claim("No comment", replaces=claim) if how == "replace" else getattr(claude, how)(claim)
    assert "The cache is per process" in section("§ CONTRADICTION LOG")
    assert claude.status()["contradictions"] == 1


@pytest.mark.parametrize("how", ["contradict", "retract"])
def test_claims_based_on_a_contradicted_or_retracted_claim_are_flagged_all_the_way_down(claude, codex, section, how):
    a = claude.claim("A")
    b = codex.claim("B", based_on=a)
    c = codex.claim("C", based_on=[b])
    codex.contradict(a, "Not A") if how == "contradict" else claude.retract(a)
    late = codex.claim("D", based_on=c)
    assert [codex.show(e)["rests_on_unsound"] for e in (b, c, late)] == [[a.id], [b.id], [c.id]]
    assert section("APPEND — codex").count("⚠ rests on") == 3
    assert claude.show(a)["dependents"] == [b.id, c.id, late.id]


def test_the_flags_lift_when_the_operator_upholds_the_claim(operator, claude, codex, section):
    a = claude.claim("A")
    codex.claim("C", based_on=codex.claim("B", based_on=a))
    operator.resolve(codex.contradict(a, "Not A"), uphold="claim")
    assert "rests on" not in section("APPEND — codex")
