"""The parts of `medallion demo`."""
