"""Pure decisions from a catalog, the lake's state and the time."""
