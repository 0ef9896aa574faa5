"""Where a worker runs: on this computer, or under an emulator."""
