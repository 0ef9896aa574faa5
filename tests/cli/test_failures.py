"""Each recorded failure ends as it was recorded, and its twin ends well."""

import pytest

from onnxscope.runtimes.runtime import bundled
from tests.support.failures import CASES
from tests.support.processes import as_json

ON_THIS_RUNTIME = [case for case in CASES if case.recorded["runtime"] == bundled().version]


@pytest.mark.parametrize("case", ON_THIS_RUNTIME, ids=lambda case: case.name)
def test_a_failure_and_its_twin(case, tmp_path):
    outcome = as_json("run", case.model(tmp_path), *case.flags(), status=1)
    assert [outcome[key] for key in ("status", "stage", "signal")] == [
        case.recorded[key] for key in ("status", "stage", "signal")
    ]
    assert as_json("run", case.model(tmp_path, twin=True), *case.flags(twin=True))["status"] == "ok"
