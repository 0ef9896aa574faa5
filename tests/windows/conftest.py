"""These run on Windows, or under Wine by `packaging/wine.py`."""

import sys

collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]
