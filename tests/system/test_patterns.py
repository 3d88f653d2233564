import re

from tests.conftest import PACKAGES, ROOT

POSSESSIVE_GROUP = r"(?<!\\)(?P<reset>\|\(\?!\))?\)(?:[*+?]|\{\{?[\d,]+\}\}?)\+"


def test_each_group_that_is_repeated_possessively_ends_in_a_branch_that_fails():
    """Without it, Python before 3.11.5 matches too much. A test of the matches would pass on any later Python."""
    sources = {file: file.read_text("utf-8") for name in PACKAGES for file in (ROOT / name).rglob("*.py")}
    groups = [(file.name, found) for file, text in sources.items() for found in re.finditer(POSSESSIVE_GROUP, text)]
    assert groups and [name for name, found in groups if not found["reset"]] == []
