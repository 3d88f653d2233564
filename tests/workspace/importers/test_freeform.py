import re
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_ledger.importers.readers.dispatch import read_bytes

EXPECTED = {
    "06-newest-first": [
        ("claude", "2026-03-02", "add the loans table", 0),
        ("claude", "2026-03-06", "Build the overdue list page", 1),
        ("codex", "2026-03-09", "notify_next_in_line", 0),
    ],
    "07-plain-text-log": [
        ("claude", "2026-03-03", "build the booking form", 0),
        ("claude", "2026-03-05", "add a unique index", 0),
    ],
    "08-fenced-headings": [("codex", "2026-03-08", "Sort unlabelled changes", 0)],
    "09-wrapped-in-fence": [("gemini", "2026-03-06", "Keep amounts as exact fractions", 1)],
    "10-japanese": [("claude", "2026-03-07", "休止期間の判定を追加する", 1)],
    "11-xml-sections": [(None, None, "Apply the EXIF rotation", 0)],
    "12-merge-conflict": [("claude", "2026-03-10", "Treat a falling total", 0)],
    "13-german-updates": [
        ("claude", "2026-03-04", "PDF-Export in", 1),
        ("codex", "2026-03-11", "Schriftart mit Umlauten einbetten", 0),
    ],
}
WARNINGS = {"11-xml-sections": ["No author", "No date"], "12-merge-conflict": ["merge conflict"]}


def headings(replacement):
    return lambda text: re.sub(r"(?m)^#+ (.*)$", replacement, text).encode()


def dates(spelling):
    written = r"2026-03-(\d\d)|March (\d), 2026|(\d\d)\.03\.2026|2026年3月(\d)日"
    return lambda text: re.sub(written, lambda day: spelling.format(int(day[day.lastindex])), text).encode()


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "lower case": lambda text: text.lower().encode(),
    "upper case": lambda text: text.upper().encode(),
    "stars": lambda text: re.sub(r"(?m)^( *)- ", r"\1* ", text).encode(),
    "dots": lambda text: re.sub(r"(?m)^( *)- ", r"\1• ", text).encode(),
    "numbers": lambda text: re.sub(r"(?m)^( *)- ", r"\g<1>1) ", text).encode(),
    "bold headings": headings(r"**\1**"),
    "underlined headings": headings(r"\1\n-----"),
    "doubly underlined headings": headings(r"\1\n====="),
    "headings of one level": headings(r"## \1"),
    "double spaced": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no blank lines": lambda text: re.sub(r"\n+", "\n", text).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "title on top": lambda text: ("# Our notes\n\n" + text).encode(),
    "plain title on top": lambda text: ("Our notes\n\n" + text).encode(),
    "iso dates": dates("2026-03-{:02}"),
    "slashed dates": dates("2026/3/{}"),
    "dotted dates": dates("{:02}.03.2026"),
    "english dates": dates("Mar {}, 2026"),
    "spanish dates": dates("{} de marzo de 2026"),
}


def only_file(samples, sample):
    (path,) = (samples / sample).iterdir()
    return path, path.read_text(encoding="utf-8")


def read(text, name="HANDOFF.md"):
    return read_bytes(name, text.encode())


def substance(file):
    """What was found, less the layout, letter case and figures that the variants change on purpose."""

    def words(text):
        return re.findall(r"[^\W\d]+", (text or "").lower())

    parts = ("goal", "state", "next", "done", "abandoned", "blockers", "files", "branch")
    return [
        [one.author, one.date, [words(decision.text) for decision in one.decisions]]
        + [words(getattr(one, part)) for part in parts]
        for one in file.handoffs
    ]


@pytest.mark.parametrize("sample", EXPECTED)
def test_a_sample_gives_its_handoffs_from_oldest_to_newest(samples, sample):
    path, text = only_file(samples, sample)
    file = read(text, path.name)
    for handoff, (author, date, step, decisions) in zip(file.handoffs, EXPECTED[sample], strict=True):
        assert (handoff.author, handoff.date, len(handoff.decisions)) == (author, date, decisions)
        assert step in handoff.next
        assert not re.search("```|---|===|<<<|>>>|restart your server|pip install", handoff.next)
    assert all(part in warning for part, warning in zip(WARNINGS.get(sample, []), file.warnings, strict=True))


@pytest.mark.parametrize("sample", EXPECTED)
@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_sample_reads_the_same_however_it_was_saved(samples, sample, variant):
    path, text = only_file(samples, sample)
    plain, saved = read(text, path.name), read_bytes(path.name, SAVED_AS[variant](text))
    assert (substance(saved), saved.warnings) == (substance(plain), plain.warnings)


@pytest.mark.parametrize("sample", [sample for sample in EXPECTED if sample != "10-japanese"])
def test_a_sample_reads_the_same_in_windows_1252(samples, sample):
    path, text = only_file(samples, sample)
    data = text.encode("cp1252", "replace")
    assert substance(read_bytes(path.name, data)) == substance(read(text, path.name))


@pytest.mark.parametrize("variant", SAVED_AS)
@pytest.mark.parametrize(("name", "cause"), [("handoff.md", "not look like"), ("HANDOFF-TEMPLATE.md", "template")])
def test_a_lookalike_gives_nothing_and_says_why(samples, name, cause, variant):
    text = (samples / "14-lookalike" / name).read_text(encoding="utf-8")
    file = read_bytes(name, SAVED_AS[variant](text))
    (warning,) = file.warnings
    assert not file.handoffs and cause in warning


def test_tags_mark_sections_and_other_angle_brackets_are_text(samples):
    (handoff,) = read(only_file(samples, "11-xml-sections")[1]).handoffs
    assert handoff.goal.startswith("Make snapsort") and handoff.abandoned.endswith("Dropped.")
    assert "< 6 && both" in handoff.done and "<figure>" in handoff.done and "<n>" in handoff.next
    assert [part.title for part in handoff.other] == ["critical context"]


def test_both_sides_of_a_conflict_are_the_next_step(samples):
    (handoff,) = read(only_file(samples, "12-merge-conflict")[1]).handoffs
    assert "Treat a falling total" in handoff.next and "Backfill the missing February" in handoff.next


@pytest.mark.parametrize(
    "words",
    [
        "Last updated|4 March 2026|Written by|Our objective|Where things stand|Next concrete steps|Key decisions",
        "更新时间|2026年3月4日|作者|项目目标|当前状态|下一步计划|关键决策",
        "日期|2026年3月4日|負責人|專案目標|目前進度|待辦事項|重要決策",
        "最終更新|2026年3月4日|作成者|目的|現在の状態|残タスク|決定事項",
        "작성일|2026. 3. 4.|작성자|목표|현재 상태|다음에 할 일|주요 결정",
        "Stand|4. März 2026|Autor|Ziel|Aktueller Stand|Offene Punkte|Entscheidungen",
        "Mise à jour|4 mars 2026|Auteur|Objectif|État actuel|Prochaines étapes|Décisions prises",
        "Fecha|4 de marzo de 2026|Autor|Objetivo|Estado actual|Próximos pasos|Decisiones",
        "Data|4 de março de 2026|Autora|Objetivos|Situação atual|Pendências|Decisões",
        "Дата|4 Марта 2026|Автор|Цель|Текущее состояние|Следующие шаги|Принятые решения",
    ],
)
def test_headings_and_labels_are_known_in_each_language(words):
    text = "{}: {}\n{}: Ann\n## {}\naim\n## {}\nhalf\n## {}\ngo\n## {}\n- this".format(*words.split("|"))
    (one,) = read(text, "notes.md").handoffs
    assert (one.date, one.author, one.goal, one.state, one.next) == ("2026-03-04", "ann", "aim", "half", "go")
    assert [decision.text for decision in one.decisions] == ["this"]


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("## Roadmap\nlater\n## Next steps\ngo", "go"),
        ("## Roadmap\nlater", "## Roadmap\nlater"),
        ("## Old next steps\nstale\n## To do\ngo", "go"),
        ("## State\nhalf\n### What is left\ngo", "go"),
        ("## Next steps\n### Done when\ngreen", "### Done when\ngreen"),
        ("## State\n- Next: go\n- Tests: green", "- Next: go"),
        ("## Work\n- [x] one\n- [ ] two", "- [ ] two"),
        ("## Next.js setup\nnpm i", None),
        ("---\nnext_step: go\n---\n## Notes\nnone", "go"),
        ("## 2026-03-05\n### Next\nnew\n## 2026-03-04\n### Next\nold", "new"),
        ("## Session 2\n### Done\nall\n## Session 1\n### Next\nold", None),
    ],
)
def test_the_next_step_is_the_surest_that_the_newest_session_gives(text, step):
    assert read(f"# Handoff\n{text}").handoffs[-1].next == step


def test_an_ambiguous_date_stays_unknown_with_a_warning():
    file = read("Date: 03/04/2026\n## Next\ngo")
    assert file.handoffs[0].date is None and "ambiguous" in file.warnings[0]


@pytest.mark.parametrize("text", ["## Next\nship by 2026-04-01", "Deadline: 2026-04-01\n## Next\ngo"])
def test_a_date_of_something_else_is_not_the_handoffs(text):
    assert read(text).handoffs[0].date is None


def test_a_file_called_a_handoff_comes_in_even_as_prose():
    (handoff,) = read("Got halfway through the parser.").handoffs
    assert [part.text for part in handoff.other] == ["Got halfway through the parser."]


def test_a_projects_other_documents_are_no_handoffs():
    assert read("# Tool\n## Status\nbeta\n## Goals\nspeed\n## TODO\n- docs", "README.md").kind == "unknown"


def test_a_table_of_decisions_gives_one_for_each_row():
    (handoff,) = read("## Decisions\n| What | Why |\n|---|---|\n| tabs | habit |\n| YAML | |").handoffs
    assert [(one.text, one.because) for one in handoff.decisions] == [("tabs", "habit"), ("YAML", None)]


LINES = [
    *("# Handoff @", "## Next steps", "## Next @", "### Done", "## Decisions", "## Decisions @", "**Goal**", "TODO:"),
    *("## Session 1", "## Session 2 @", "## 2026-03-04 @", "Date: 2026-03-05", "Date: 03/04/2026 @", "Author: @"),
    *("Branch: @", "- Next: @", "Decision: @ because @", "Decisions:", "Status: @", "<next>", "</next>", "@</next>"),
    *("<goal>@</goal>", "<date>2026-03-01</date>", "<<<<<<< HEAD", "=======", "", "", "---", "```", "@", "- @"),
    *("  - @", "**@**", "### @", "# @", "@: @", "| @ | @ |", "| Why | @ |", "|---|---|", "> @", "- [ ] @"),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(st.lists(st.sampled_from(LINES), max_size=25))
def test_no_text_is_lost_whatever_the_order_of_lines(lines):
    numbers = iter(range(1000))
    text = re.sub("@", lambda _: f"w{next(numbers)}x", "\n".join(lines))
    found = repr(asdict(read(text)) | {"original": None, "warnings": None})
    assert [word for word in re.findall(r"w\d+x", text) if word not in found] == []
