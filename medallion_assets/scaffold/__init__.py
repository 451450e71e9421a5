"""Writes the first files of a project or of a feed."""
