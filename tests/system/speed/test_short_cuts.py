"""Each short cut gives what the long way gives."""

import re
import sys
from contextlib import suppress

import orjson
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ledger.format import parsing
from projections import text as plain
from projections.documents import markdown
from projections.views import titles
from projections.views.bodies import Body

QUICK = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    "data",
    [
        *(b"NaN", b"-Infinity", b"1e999", b"-0", b"1.5", b"9" * 19, b"9" * 30, b'"\\ud800"', b'"\\uDC00"', b"01"),
        *(b'"\\ud83d\\ude00"', b'"\xed\xa0\x80"', b'"\xff"', b'"\n"', b"\xef\xbb\xbf{}", "{}".encode("utf-16")),
        *(b"", b"{} x", b"\x0c1", b"[1,]", b'{"a":1,"a":2}', b'"\\u+123"', b'"\\u1_23"', b"[" * 1100 + b"]" * 1100),
        *(7, None, "1\u0661"),
    ],
    ids=lambda data: ascii(data)[:20],
)
def test_the_standard_parser_declines_or_agrees_with_orjson(data):
    answers = []
    with suppress(ValueError):
        answers.append(parsing._standard_loads(data))
    assert [repr(answer) for answer in answers] == [repr(orjson.loads(data)) for _ in answers]


@QUICK
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.text('aé潮😀"\\\n\x00'),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner, max_size=3),
        max_leaves=6,
    )
)
def test_the_standard_parser_reads_what_a_ledger_stores(value):
    assert parsing._standard_loads(orjson.dumps(value)) == value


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


@QUICK
@given(st.lists(st.sampled_from([*"a/. #", "[[", "]]", ".py", ".tsx", "http://"]), max_size=6).map("".join))
def test_the_quick_look_misses_no_mention(text):
    marks = [match for match in titles._MENTION.finditer(text) if match.lastgroup]
    assert titles.may_mention(Body({"text": text})) or not marks
