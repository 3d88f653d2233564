"""The session in which the ledger has something to say at a prompt, and about a file."""

import json

from tests.system.hosts.endpoint import Script

PROMPT = "Shorten the proofing time of the brioche in the walk-in retarder."
ON_THE_PROMPT = "Brioche collapses if its proofing in the retarder is under nine hours"
ON_THE_FILE = "The label printer reads this, and jams at a tab"


def work_where_the_ledger_knows(project, name):
    host, labels = project.host, project.root / "labels.txt"
    labels.write_text("size: 1\n")
    project.run("handoff", "claim", ON_THE_PROMPT, "--as", "baker")
    project.run("handoff", "claim", ON_THE_FILE, "--file", "labels.txt", "--as", "baker")
    project.run("git", "add", "labels.txt")
    project.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message", "Labels")
    project.run("python", "-c", _BURY)
    steps = {
        "read": host.read(labels),
        "edit": host.replace_line(labels, "size: 1", "size: 2"),
        "edit again": host.replace_line(labels, "size: 2", "size: 3"),
    }
    script, _ = project.session("just-in-time", steps, prompt=PROMPT)
    first, edited, last = (json.dumps(one) for one in (script.turns[0], script.after("edit"), script.turns[-1]))
    yield "Tells what bears on a prompt", ON_THE_PROMPT in first
    yield "Tells what bears on a file, at its first edit", ON_THE_FILE in edited and ON_THE_FILE not in first
    yield "Tells each once", (last.count(ON_THE_PROMPT), last.count(ON_THE_FILE)) == (1, 1)
    printed = (project.folder / "just-in-time.stdout").read_text()
    yield "Telling stops no edit", labels.read_text() == "size: 3\n" and Script.LAST_WORDS in printed
    moments = [read["body"].get("moment") for read in project.events("read") if read["actor"] == name]
    yield "Records each telling as a read", {"prompt", "edit"} <= set(moments)

    if hasattr(host, "unapproving_arguments"):
        project.run("git", "checkout", "labels.txt")
        steps = {"read": host.read(labels), "edit": host.replace_line(labels, "size: 1", "size: 4")}
        before = len(project.events("read"))
        project.session("unapproved", steps, arguments=host.unapproving_arguments)
        was_told = any(read["body"].get("moment") == "edit" for read in project.events("read")[:-before])
        yield "Telling approves no edit", was_told and labels.read_text() == "size: 1\n"


# Newer claims, so that `resume` has no room for the two above.
_BURY = """
from handoff_ledger import Workspace
with Workspace.open(".", agent="baker") as work, work.batch():
    for number in range(70):
        work.claim(f"Shelf {number} of the store room was swept, and holds {number + 3} sacks")
"""
