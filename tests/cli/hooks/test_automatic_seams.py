def cut_off(work, **more):
    return work.automatic_seam("The session ended.", edits={"warmup.py": work.clock()}, **more)


def test_it_is_marked_wherever_it_is_shown_and_credentials_are_masked(claude, codex, root, seams):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0dF1hJ3"
    cut_off(claude, last_message=f"I used {token} \ud800")
    (seam,) = seams()
    assert token not in seam and "masked" in seam
    shown = [(root / name).read_text("utf-8") for name in ("HANDSHAKE.md", ".handoff/handoffs/INDEX.md")]
    assert all("claude, automatic" in text for text in [seam, *shown, codex.resume().text])


def test_one_key_records_once(claude, seams):
    assert cut_off(claude, once="k").id == cut_off(claude, once="k").id
    assert len(seams()) == 1


def test_it_leaves_the_sessions_own_seam_first(claude, codex, root):
    own = claude.seam(goal="g", stopped="s", next="Switch the key")
    cut_off(claude)
    assert claude.sessions()[0]["seam"] == own.id
    assert all(reader.resume()["parts"]["next"]["items"][0]["id"] == own.id for reader in (claude, codex))
    assert "Switch the key" in (root / "HANDSHAKE.md").read_text("utf-8")


def test_it_buries_neither_an_offer_nor_a_step_that_was_taken(claude, codex, agent, seams):
    offer = codex.seam(goal="g", stopped="s", next="Switch the key", to="anyone")
    cut_off(claude)
    assert claude.resume()["parts"]["next"]["items"][0]["id"] == offer.id
    claude.ack(offer, understood="u", first_action="f")
    cut_off(claude)
    assert agent("claude", "later").resume()["parts"]["next"]["items"][0]["id"] == offer.id
    assert sum(f"handoff show {offer.id[:8]}" in seam for seam in seams()) == 1


def test_the_handshake_keeps_only_an_agents_newest_until_it_writes_its_own(claude, root):
    cut_off(claude)
    cut_off(claude)
    assert (root / "HANDSHAKE.md").read_text("utf-8").count("claude, automatic") == 1
    claude.seam(goal="g", stopped="s", next="n")
    assert "claude, automatic" not in (root / "HANDSHAKE.md").read_text("utf-8")
    assert claude.verify().intact
