"""How observations become the map."""

from typing import Literal

from sgr3_ros.settings.section import Section


class FusionSettings(Section):
    merge: Literal["evidence", "model_ids"] = "evidence"
    """evidence checks every claim against the images; model_ids trusts the generator's ids."""
