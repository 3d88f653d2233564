"""Each sample goes through the real command into an empty ledger, and gives all that is expected of it."""

import json
import re

import pytest

NO_AUTHOR = "No author is stated"


class Imported:
    def __init__(self, work, files):
        self.work, self.files = work, files
        self.warnings = [warning for file in files for warning in file["warnings"]]
        self.seams = [work.show(handoff["id"]) for file in files for handoff in file["handoffs"]]

    def all(self, kind):
        return [self.work.show(event["id"]) for event in reversed(self.work.log(type=kind))]

    def count(self, *kinds):
        return [len(self.work.log(type=kind)) for kind in kinds]

    def document(self, name):
        return (self.work.root / name).read_text(encoding="utf-8")

    def hands_over(self, *expected, warns=()):
        for seam, (author, date, step) in zip(self.seams, expected, strict=True):
            assert (seam["author"], seam["date"] and seam["date"][:10]) == (author, date) and step in seam["next"]
        reported = [handoff for file in self.files for handoff in file["handoffs"]]
        assert [(one["author"], one["date"] and one["date"][:10]) for one in reported] == [one[:2] for one in expected]
        assert self.count("seam") == [len(expected)]
        assert all(subject in warning for subject, warning in zip(warns, self.warnings, strict=True))
        if expected:
            assert expected[-1][2] in self.work.resume().text.split("\n")[1]
            assert self.document("HANDSHAKE.md").count("- **Next step for") == 1


@pytest.fixture
def sample(operator, agent, handoff_here, samples):
    def take(number):
        (folder,) = samples.glob(f"{number:02}-*")
        files = json.loads(handoff_here("import", folder, "--json", "--as", "operator").stdout)["files"]
        return Imported(agent("cursor"), files)

    return take


def test_a_stream_gives_its_ack_state_and_lineage(sample):
    got = sample(1)
    got.hands_over((None, "2026-03-04", "switch the warm-up job"), warns=[NO_AUTHOR])
    (seam,), (ack,), updates = got.seams, got.all("ack"), got.all("session-update")
    assert seam["next"].count("- [ ]") == 2 and "write a failing" not in seam["next"]
    assert (ack["author"], ack["date"], ack["refs"]["confirmed"]) == ("codex", "2026-03-04T17:05:00Z", True)
    assert (seam["status"], seam["body"]["branch"]) == ("pending-ack", "claude/tide-cache-k3Fq")
    assert any({"tactical", "operational", "rising"} <= set(map(str, one["refs"].values())) for one in updates)
    assert [sum(len(one["body"].get(name, ())) for one in updates) for name in ("done", "files")] == [2, 2]
    titles = [one["body"]["title"] for one in updates if "title" in one["body"]]
    assert len(titles) == 2 and any("|" in title and "\\" not in title for title in titles)
    first, *later = got.all("session-start")
    assert [one["refs"]["parent"] for one in later] == [f"operator/{first['session']}"] * 2
    assert got.count("session-merge", "promotion") == [1, 1]
    assert "state" not in got.all("promotion")[0]["refs"]["imported"]


def test_a_session_page_is_the_handoff_and_its_thread_and_brief_are_not(sample):
    got = sample(2)
    got.hands_over(("claude", "2026-03-05", "Upper-case the check digit"))
    assert got.seams[0]["goal"] and got.seams[0]["stopped"]
    assert got.count("note", "claim", "finding") == [4, 0, 2]
    (message,), (reply,), (brief,) = got.all("message"), got.all("reply"), got.all("brief")
    assert (message["author"], reply["author"], brief["author"]) == ("claude", "gemini", "claude")
    assert [len(brief["body"][name]) for name in ("stated_facts", "constraints", "recommendations")] == [3, 2, 2]


def test_a_handshake_gives_each_entry_its_state(sample):
    got = sample(3)
    got.hands_over(warns=["label printer"])
    claims = got.all("claim")
    sections = [claim["section"] for claim in claims]
    assert got.count("agent", "order") == [3, 2]
    places = ("§ GENESIS RECORD", "§ FILE MANIFEST", "§ ACTIVE MANIFOLD", "APPEND — claude", "APPEND — codex")
    assert list(map(sections.count, places)) == [1, 2, 3, 2, 2]
    states = sorted(claim["state"] for claim in claims if claim["section"] in places[2:])
    assert states == ["contradicted", "partly verified", *["reported"] * 3, *["verified"] * 2]
    assert ["label printer" in claim["text"] for claim in claims if claim["author"] is None] == [True]
    (decision,), (gap,) = got.all("decision"), got.all("gap")
    assert (decision["date"], gap["body"]["source"]) == ("2026-02-26", "gemini")
    assert re.fullmatch("the day's total .* rounding floats.", decision["body"]["because"])
    assert [len(decision["body"][name]) for name in ("rejected", "witnesses")] == [1, 2]
    disputes = {one["status"]: one for one in got.all("contradiction")}
    target = got.work.show(disputes["live"]["refs"]["target"])
    assert (disputes["live"]["author"], target["author"]) == ("codex", "claude") and "cutoff is enforced" in target[
        "text"
    ]
    resolved = disputes["resolved"]
    assert (resolved["author"], resolved["refs"]["against"]) == ("claude", "gemini")
    assert resolved["body"]["claim"] == "menu.json is edited by hand"


def test_a_rollup_covers_three_handoffs_of_four(sample):
    got = sample(4)
    got.hands_over(
        ("claude", "2026-02-23", "Add total ascent"),
        ("codex", "2026-02-24", "Smooth the elevation series"),
        ("claude", "2026-02-26", "Draw the elevation profile"),
        ("gemini", "2026-03-02", "Fix the overlapping axis labels"),
        warns=["INDEX.md shows c04d9e7f as CLOSED"],
    )
    (rollup,) = got.all("rollup")
    assert (rollup["author"], rollup["body"]["through"]) == ("claude", "2026-02-26T09:05")
    assert [seam["label"] for seam in got.seams if seam["rolled_up_into"]] == ["3fa9c1d2", "b7e20a55", "c04d9e7f"]
    assert rollup["refs"]["covers"] == [seam["id"] for seam in got.seams[:3]]
    assert (got.seams[2]["invoked_by"], got.seams[2]["worked_by"]) == ("claude", ["claude", "explorer-1", "fixer-2"])
    assert "slug" not in got.seams[1]["body"]


def test_five_files_are_one_task_run(sample):
    got = sample(5)
    got.hands_over((None, "2026-03-06", "Record the last sent local date"), warns=["task-4 done", NO_AUTHOR])
    run = json.loads(got.document(".handoff/tasks/tasks.json"))
    assert run["feature"] == "Watering reminders"
    assert [task["status"] for task in run["tasks"]] == ["done", "done", "stuck", "pending", "pending"]
    assert [(one["refs"]["proof"], list(one["body"])) for one in got.all("task-done")] == [("typed", ["evidence"])] * 2
    assert [one["refs"]["reason"] for one in got.all("session-end")] == ["context_limit", "error"]
    assert got.count("task-fail", "decision", "claim") == [3, 2, 2]
    assert "2/5 tasks" in got.work.resume().text


def test_the_top_session_is_the_newest_and_the_others_are_closed(sample):
    got = sample(6)
    got.hands_over(
        ("claude", "2026-03-02", "add the loans table"),
        ("claude", "2026-03-06", "Build the overdue list page"),
        ("codex", "2026-03-09", "notify_next_in_line"),
    )
    assert [decision["date"] for decision in got.all("decision")] == ["2026-03-06"]
    assert re.findall(r"(?m)\| (\w+)$", got.document(".handoff/handoffs/INDEX.md")) == ["CLOSED", "CLOSED", "ACTIVE"]


def test_the_bottom_session_of_a_plain_log_is_the_newest(sample):
    got = sample(7)
    got.hands_over(("claude", "2026-03-03", "build the booking form"), ("claude", "2026-03-05", "add a unique index"))
    assert not any(re.search("===|---", seam["next"]) for seam in got.seams)


def test_nothing_in_a_fence_is_a_field_and_no_name_is_masked(sample):
    got = sample(8)
    got.hands_over(("codex", "2026-03-08", "Sort unlabelled changes"))
    assert not re.search("restart your server|pip install", got.seams[0]["next"]) and got.count("decision") == [0]
    for kept in (
        "task-20260308-changelog-grouping-by-label",
        "risk-assessment-and-rollback-checklist.md",
        "[0-9a-f]{40}",
    ):
        assert re.search(kept, str(got.seams[0]["body"]))


def test_a_fence_around_the_whole_is_taken_off(sample):
    got = sample(9)
    got.hands_over(("gemini", "2026-03-06", "Keep amounts as exact fractions"))
    assert "```" not in got.seams[0]["next"] and got.count("decision") == [1]


def test_japanese_stays_japanese(sample):
    got = sample(10)
    got.hands_over(("claude", "2026-03-07", "休止期間の判定を追加する"))
    assert [decision["text"].isascii() for decision in got.all("decision")] == [False]


def test_tags_give_the_goal_and_other_brackets_are_text(sample):
    got = sample(11)
    got.hands_over((None, None, "Apply the EXIF rotation"), warns=[NO_AUTHOR, "No date is stated"])
    assert got.seams[0]["goal"].startswith("Make snapsort find")
    assert all(kept in str(got.seams[0]["body"]) for kept in ("<figure>", "<n>", " < ", "&&"))


def test_both_sides_of_a_merge_conflict_are_kept(sample):
    got = sample(12)
    got.hands_over(("claude", "2026-03-10", "Treat a falling total"), warns=["unresolved merge conflict"])
    assert "Backfill the missing February readings" in got.seams[0]["next"]
    assert not re.search("<<<|===|>>>", got.seams[0]["next"])


def test_german_dates_are_day_first(sample):
    got = sample(13)
    got.hands_over(
        ("claude", "2026-03-04", "PDF-Export in"), ("codex", "2026-03-11", "Schriftart mit Umlauten einbetten")
    )
    assert [decision["date"][:10] for decision in got.all("decision")] == ["2026-03-04"]


def test_a_lookalike_gives_no_entry(sample):
    got = sample(14)
    got.hands_over(warns=["unfilled template", "does not look like a handoff"])
    assert got.count("claim", "decision", "ack") == [0, 0, 0]
