import os
import sys

import pytest
from hypothesis import HealthCheck, settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["QT_QPA_PLATFORM"] = "offscreen"
# The tests start thousands of Pythons, and without cached bytecode each would compile onnxscope anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

pytest.register_assert_rewrite("tests.support")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ONNXSCOPE_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_worker_is_left():
    from tests.support.processes import eventually, workers_of

    yield
    eventually(lambda: not workers_of(), 10)


@pytest.fixture
def model_file(tmp_path):
    """Builds a model from the text of its graph, and saves it."""
    from tests.support.models import build, save

    return lambda graph, name="model.onnx", **options: save(build(graph, **options), tmp_path / name)
