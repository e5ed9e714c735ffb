"""Public names for plug-ins. They are defined in `core.errors`."""

from sgr3_ros.core.errors import InputError, Sgr3Error, UnavailableError

__all__ = ["InputError", "Sgr3Error", "UnavailableError"]
