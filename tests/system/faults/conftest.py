import pytest

from tests.system.faults.scene import Scene


@pytest.fixture(scope="session")
def built_scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("scene").resolve())


@pytest.fixture
def scene(built_scene):
    return built_scene.reset()
