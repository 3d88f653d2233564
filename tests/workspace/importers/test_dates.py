import pytest

from handoff_ledger.importers.parse.dates import find_date


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        *[
            (written, "2026-03-04")
            for written in (
                "2026-03-04",
                "2026/3/4",
                "20260304",
                "04.03.2026",
                "4 March 2026",
                "4th of March, 2026",
                "Wednesday, MARCH 4th, 2026",
                "Mar. 4 2026",
                "04-Mar-26",
                "２０２６年３月４日（水）",
                "2026-03-04 25:61",
            )
        ],
        ("25/03/2026", "2026-03-25"),
        ("3/25/26", "2026-03-25"),
        ("03/03/2026", "2026-03-03"),
        ("March 2026", "2026-03"),
        ("Session Handoff - 2026-03-04 9:05", "2026-03-04T09:05"),
        ("2026-03-04_09-05", "2026-03-04T09:05"),
        ("March 4, 2026 at 12:05 am", "2026-03-04T00:05"),
        ("2026-03-04 4:42 PM UTC", "2026-03-04T16:42Z"),
        ("2026-03-04T16:42:07.123Z", "2026-03-04T16:42:07Z"),
        ("2026-03-04 16:42:07 -0800", "2026-03-04T16:42:07-08:00"),
        ("2026-03-04 09:00-11:00", "2026-03-04T09:00"),
    ],
)
def test_a_date_keeps_only_the_precision_stated(written, iso):
    assert find_date(written).iso == iso


def test_an_ambiguous_date_stays_unknown_and_names_both_readings():
    found = find_date("03/04/2026")
    assert (found.iso, found.problem) == (None, "is ambiguous (2026-03-04 or 2026-04-03)")


def test_a_day_that_does_not_exist_stays_unknown():
    assert find_date("2026-02-30").iso is None


@pytest.mark.parametrize("text", ["version 0.3.1", "9d41c7e", "yesterday", "20260304abcdef", "may work"])
def test_versions_hashes_and_words_are_not_dates(text):
    assert find_date(text) is None
