"""A public name. It is defined in `mapping.store.database`."""

from sgr3_ros.mapping.store.database import read_records

__all__ = ["read_records"]
