"""Makes a frozen ledger: python -m tests.system.frozen.freeze NAME

It writes ledgers/NAME: the database, the documents, and what this release answered. The private keys are thrown away.
Once released, a frozen ledger is never remade or edited: for a new type of event, add to `play` and freeze another.
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from handoff_ledger import Workspace
from handoff_ledger.just_in_time.telling import Teller
from handoff_ledger.transcripts.turns import Command, Commit, Edit, Turn
from projections import catalog
from projections.documents.footer import RENDERER
from tests.conftest import Clock
from tests.ledger.copies import Copy
from tests.system.faults.scene import play_every_document
from tests.system.histories.actions.imports import HANDOFF
from tests.system.histories.copies import copy_of, pull
from tests.workspace.capture.told import capture

LEDGERS = Path(__file__).with_name("ledgers")


def play(operator):
    play_every_document(operator)
    with operator.acting_as("claude") as claude, operator.acting_as("codex") as codex:
        knowledge(operator, claude, codex)
        sessions(claude, codex)
        tasks(operator, claude)
        (operator.root / "HANDOFF.md").write_text(HANDOFF.format(n=1, text="Measure at 潮位"), encoding="utf-8")
        claude.import_files("HANDOFF.md")
        typed_in(operator, claude)
    captures(operator)
    a_second_machine(operator)
    keys_and_repairs(operator)


def knowledge(operator, claude, codex):
    operator.set("about", "Tide forecasts")
    claude.describe_agent(role="Builder")
    metres, same, wrong = (claude.claim(text) for text in ("Heights are metres", "Metres", "Tides are daily"))
    codex.confirm(metres, evidence="The manual")
    operator.resolve(codex.contradict(wrong, "Twice daily"), uphold="contradiction")
    claude.retract(claude.claim("A slip"))
    claude.claim("The tables build", run="exit 1")
    with Teller(codex.layout, codex.home, codex.folder, "codex", None, codex.clock) as hook:
        assert hook.record("prompt", [metres.id])
    operator.merge(metres, same)
    operator.move(metres, "manifold")
    operator.prune(claude.gap("Which datum?", source="The harbour office"))
    claude.finding(codex.message("Any drift?", to="claude"), "None in March")


def sessions(claude, codex):
    claude.start_session(goal="Check the drift")
    claude.update_session(done=["Read the log"])
    earlier = claude.show_session()["key"]
    claude.note("The log is in UTC")
    claude.complete_promotion(claude.promote("Drift check", type="script", target="drift.py"))
    seam = claude.seam(goal="Check the drift", stopped="March is done", next="Do April")
    codex.resume()
    codex.ack(seam, understood="April is left", first_action="Read its log")
    codex.merge_session(earlier, what="The March figures")
    claude.complete(seam)
    codex.seam(goal="Write it up", stopped="A draft", next="Send it")


def tasks(operator, claude):
    one, two = (claude.add_task(title).task["id"] for title in ("Fit the curve", "Plot it"))
    claude.add_task_dependency(two, on=one)
    claude.start_task(one)
    claude.fail_task(one, why="No convergence", evidence="The fit's log")
    claude.finish_task(one, run="exit 0")
    claude.skip_task(two, why="Not needed")
    claude.reopen_task(two, why="Needed after all")
    operator.reopen_task(one, why="The fit is poor")
    cubic = claude.decide("Fit a cubic", because="It is simple")
    operator.decide("Fit harmonics", because="Tides are periodic", replaces=cubic)


def typed_in(operator, claude):
    for words, answer in (("Mind the spring tide", claude.confirm), ("A stray line", operator.retract)):
        with (operator.root / "HANDSHAKE.md").open("a", encoding="utf-8") as handshake:
            handshake.write(f"{words}\n")
        answer(operator.render()["rescued"]["HANDSHAKE.md"])


def captures(operator):
    steps = (Edit("tides/fit.py", ("degree = 3",)), Command("pytest", 1, "1 failed"), Commit("416ffc72", "Fit it"))
    capture(operator, "gemini/past", Turn(0, 10, "Fit the curve", steps[:1]), is_past=True)
    capture(operator, "codex/watched", Turn(0, 10, "Plot the curve", steps, "All tests pass.", failure="limit"))


def a_second_machine(operator):
    with copy_of(operator, "laptop", home=operator.root.with_name("laptop-home")) as laptop:
        with laptop.acting_as("gemini") as gemini:
            gemini.claim("Said on another machine")
        operator.order("Said here meanwhile")
        pull(operator, laptop)
    operator.admit(operator.keys()["waiting"][0]["id"])


def keys_and_repairs(operator):
    operator.issue_credential("Cloud agents")
    operator.rotate_key("claude")
    operator.rotate_key("operator")
    with operator.acting_as("codex") as codex:
        codex.start_session()
        operator.redact(codex.claim("The harbour gate opens with swordfish"), why="A password")
        codex.end_session(summary="Done for today")
    Copy(operator.root, operator.home).sql("UPDATE events SET body = '{}' WHERE type = 'order'")
    operator.repair()


def answers(work):
    """What no later release may change: who said what, and which events took effect."""
    log = [{name: event[name] for name in ("id", "type", "actor", "time")} for event in work.log()]
    status = work.status(at=log[0]["id"])
    counts = ("events", "agents", "claims", "orders", "contradictions", "gaps", "unacknowledged")
    tasks = {task["id"]: task["status"] for task in work.tasks(include_earlier=True, at=log[0]["id"])["tasks"]}
    with work._reading() as view:
        without_effect = {name: view.state.oldest(name) for name in ("ignored", "waiting", "unreadable")}
    return {"log": log, "status": {name: status[name] for name in counts}, "tasks": tasks, **without_effect}


def freeze(target):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        root, made = folder / "tidewatch", folder / "frozen"
        root.mkdir()
        with Workspace.init(root, agent="operator", home=folder / "home", clock=Clock()) as operator:
            play(operator)
            expected = {"renderer": RENDERER, "answers": answers(operator)}
            if unplayed := catalog.TYPES.keys() - {event["type"] for event in expected["answers"]["log"]}:
                sys.exit(f"Nothing was frozen: play() records no {', '.join(sorted(unplayed))}.")
            if not (verdict := operator.verify()).intact:
                sys.exit(verdict.text)
            operator.replay(made / "documents")
        with closing(sqlite3.connect(operator.layout.database)) as db:
            db.execute("VACUUM INTO ?", (str(made / "ledger.db"),))
        if str(folder).encode() in (made / "ledger.db").read_bytes():
            sys.exit("Nothing was frozen: an event holds a path of this machine.")
        shutil.copy(operator.layout.config_file, made)
        (made / "expected.json").write_text(json.dumps(expected, indent=1) + "\n", encoding="utf-8")
        shutil.copytree(made, target)


if __name__ == "__main__":
    if len(sys.argv) != 2 or (LEDGERS / sys.argv[1]).exists():
        sys.exit(f"Give a name that is not yet in {LEDGERS}.")
    freeze(LEDGERS / sys.argv[1])
