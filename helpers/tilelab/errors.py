"""Errors whose message names a cause and a cure, and is shown to the user as it is."""


class TilelabError(Exception):
    """Something that the user can put right."""


class NoGpuError(TilelabError, RuntimeError):
    """The work needs a GPU, and none can be used."""


class WrongResultError(TilelabError, AssertionError):
    """A result differs from the reference."""


class FormatError(TilelabError, ValueError):
    """A stored file is damaged, of another kind, or from a newer release."""
