"""Long and hard use, outside CI: python -m tests.endurance [NAME...]"""

from tests.benchmarks.measure import main

if __name__ == "__main__":
    main(__package__, ["scale", "faults", "fuzzing", "actions"])
