import pytest

from handoff_ledger.importers.parse.outline import read_outlines, text_of
from handoff_ledger.importers.readers.handoff_folder import read_front_matter


def sections(text):
    (outline,) = read_outlines(text, [lambda title: title.lower().rstrip(":") == "next"]).values()
    return [(section.title, text_of(section.body)) for section in outline.sections]


@pytest.mark.parametrize("heading", ["## Next", "##Next", "Next\n----", "Next\n====", "**Next**", "__Next:__", "Next:"])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_heading_is_found_however_it_is_marked(heading, gap):
    assert sections(f"- before{gap}{heading}\nafter") == [(None, "- before"), ("Next", "after")]


@pytest.mark.parametrize("fence", ["```", "````", "~~~"])
def test_nothing_inside_a_fence_is_a_heading(fence):
    code = f"{fence}\n## Next\n**Next**\nNext\n---\n{fence}"
    assert sections(f"# Top\n{code}") == [(None, ""), ("Top", code)]


def test_a_rule_under_a_field_makes_no_heading():
    assert sections("DATE: 2026-03-04\n---\nmore") == [(None, "DATE: 2026-03-04\n---\nmore")]


def test_a_fence_around_the_whole_file_is_taken_off():
    assert sections("```markdown\n## Next\ngo\n```\n") == [(None, ""), ("Next", "go")]


def test_both_sides_of_a_merge_conflict_are_kept():
    assert sections("## Next\n<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other")[1] == ("Next", "ours\n\ntheirs")


def test_front_matter_values_stay_as_written():
    assert read_front_matter("id: 00123456\nby: [no, 1e5]\nwhen: 09:05") == {
        "id": ("00123456",),
        "by": ("no", "1e5"),
        "when": ("09:05",),
    }


@pytest.mark.parametrize("text", ["a: &a [x, x]\nb: [*a, *a]", "a: " + "[" * 5000, "a: 'open", "just text"])
def test_front_matter_that_is_not_flat_is_never_expanded(text):
    assert read_front_matter(text) is None
