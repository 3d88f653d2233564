import re
import sys

from projections import text


def test_no_character_that_must_be_spelled_out_counts_as_printable():
    """`one_line` leaves printable text as it is."""
    controls = re.findall(text._CONTROL, "".join(map(chr, range(sys.maxunicode + 1))))
    assert controls and not any(map(str.isprintable, controls))


def test_each_character_of_a_script_without_spaces_is_a_word():
    assert [text.count_words(words) for words in ("é \u0dff", "\u0e00", "潮汐 表", "😀")] == [2, 2, 5, 2]
