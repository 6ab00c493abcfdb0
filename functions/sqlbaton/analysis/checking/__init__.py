"""The parts of `check`: looking names up, and finding the faults of one action."""
