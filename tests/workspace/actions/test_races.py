from concurrent.futures import ThreadPoolExecutor


def test_of_eight_processes_that_race_for_a_handoff_offered_to_anyone_exactly_one_gets_it(claude, handoff, seam):
    offered = seam(claude, to="anyone")

    def race(name):
        return handoff("ack", offered.id, "--understood", "Yes", "--first-action", "Go", "--as", name, exits=None)

    names = [f"racer-{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = dict(zip(names, pool.map(race, names), strict=True))
    (winner,) = [name for name, done in results.items() if done.returncode == 0]
    assert claude.show(offered)["taker"] == winner and len(claude.log(type="ack")) == 1
    assert sum(f"{winner} has already taken" in done.stderr for done in results.values()) == 7
