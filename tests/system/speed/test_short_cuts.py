"""Each short cut gives what the long way gives."""

import re
import sys

from hypothesis import example, given, settings
from hypothesis import strategies as st

from projections import text as plain
from projections.documents import markdown

QUICK = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@QUICK
@given(st.lists(st.sampled_from([*"`[]|<>&*%\\#~_:/ a.;@-(Σ", "owner", "__", "::"]), max_size=6).map("".join))
def test_the_quick_look_misses_nothing_that_needs_escaping(text):
    assert re.search(markdown._MAY_BE_SPECIAL, text) or not re.search(markdown._SPECIAL, text)


def test_no_character_that_must_be_spelled_out_counts_as_printable():
    controls = re.findall(plain._CONTROL, "".join(map(chr, range(sys.maxunicode + 1))))
    assert controls and not any(map(str.isprintable, controls))


def test_each_character_of_a_script_without_spaces_is_a_word():
    assert [plain.count_words(text) for text in ("é \u0dff", "\u0e00", "潮汐 表", "😀")] == [2, 2, 5, 2]


@QUICK
@given(
    st.lists(st.sampled_from([*"aZ09 .):_-+*#>=`[|<&%\\~\t\né", "DATE", "BECAUSE", "owner"]), max_size=7).map("".join),
    st.none() | st.integers(1, 3),
)
@example("DATE: now", None)
@example("12) first", None)
@example("a ", None)
def test_a_text_that_is_passed_as_plain_needs_nothing_done(text, words):
    assert markdown.inline(text, words) == markdown._inline(text, words)
