"""Settings from a node's parameters, which are launch arguments or `section.key`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.ros.description import ARGUMENTS

_OWN = {
    "profile",
    "params_file",
    "launch_id",
    "launch_has_map",
    "use_sim_time",
    "start_type_description_service",
}


def settings_from_parameters(parameters: Mapping[str, Any]) -> Settings:
    overrides = {
        (ARGUMENTS[name].setting or name) if name in ARGUMENTS else name: value
        for name, value in parameters.items()
        if name not in _OWN and not name.startswith("qos_overrides.")
    }
    profile = str(parameters.get("profile") or "embedded")
    return load_settings(profile, parameters.get("params_file"), overrides)
