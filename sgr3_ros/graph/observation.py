"""Public names for plug-ins. They are defined in `core.observation`."""

from sgr3_ros.core.observation import (
    Known,
    KnownObject,
    Observation,
    ObservedObject,
    ObservedRelation,
)

__all__ = ["Known", "KnownObject", "Observation", "ObservedObject", "ObservedRelation"]
