"""The failures that a user is told about in one message, without a traceback."""


class Sgr3Error(Exception):
    """The work failed. The message names the cause and, where there is one, the fix."""


class InputError(Sgr3Error):
    """A file, setting or argument is wrong, so trying again will not help."""


class UnavailableError(Sgr3Error):
    """A server is away. The work is sound: try it again later, and use up no attempt."""


class StoreError(Sgr3Error):
    """A file cannot be written, or one of ours is damaged. No frame is to blame."""
