"""Failures that a user can act on. They are shown as a message, without a traceback."""


class MedallionError(Exception):
    """A table could not be built or read."""


class UsageError(MedallionError):
    """A wrong call."""


class DeclarationError(UsageError):
    """A wrong declaration. The message names the file and, where known, the line."""


class WriteConflict(MedallionError):
    """Another writer committed to the table first. Nothing of this write was published."""
