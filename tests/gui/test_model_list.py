from onnxscope.base.units import format_size
from tests.support.models import with_external_data


def test_the_size_includes_the_external_data(window, opened, tmp_path):
    path = with_external_data(tmp_path)
    opened(path)
    assert window.models.list.item(0).text().endswith(format_size(path.stat().st_size + 4096))
