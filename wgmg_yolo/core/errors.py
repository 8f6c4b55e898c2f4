"""Errors that a user can act on. Each message names the cause."""


class WgmgError(Exception):
    """The job could not be done."""


class UsageError(WgmgError):
    """The call itself is wrong: a missing source, a bad setting, a folder that holds other work."""


class PhotoError(WgmgError):
    """One photo cannot be used. The others still run."""
