"""A program written against a release keeps working: nothing public is lost, and nothing new is required."""

from tests.system.surface.listing import RELEASED, breaks, surface


def test_the_released_surface_is_all_still_there(tmp_path):
    released = set(RELEASED.read_text(encoding="utf-8").splitlines())
    assert breaks(released, surface(tmp_path.resolve())) == []


def test_a_lost_flag_and_a_new_demand_are_breaks_and_a_new_command_is_not():
    released = {"command a", "command a: --x takes 1", "requires command a: --y"}
    current = {"command a", "requires command a: --z", "command b", "requires command b: --z"}
    assert breaks(released, current) == ["lost: command a: --x takes 1", "new: requires command a: --z"]
