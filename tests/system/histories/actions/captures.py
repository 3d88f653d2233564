from handoff_ledger.transcripts.turns import Command, Edit, Turn
from tests.system.histories.driver import AGENTS, action
from tests.workspace.capture.told import capture


@action(2)
def capture_turn(history):
    start = 10 * sum(history.outcomes.values())
    steps = [Edit("src/tide.py", (history.text(),)), Command("pytest", history.random.choice([0, 1, None]))]
    history.random.shuffle(steps)
    message = history.random.choice(["All tests pass.", history.text()])
    key = f"{history.random.choice(AGENTS)}/s{history.random.randrange(3)}"
    turn = Turn(start, start + 10, history.text(), tuple(steps), message)
    return capture(history.operator, key, turn, is_past=history.chance(0.3))
