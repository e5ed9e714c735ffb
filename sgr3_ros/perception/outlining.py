"""Masks for the boxes of a picture, and the colour of what is in them."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import cached_property

from sgr3_ros.core.boxes import Boxes
from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import Floats, Image, Mask
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.sam import Sam
from sgr3_ros.perception.detectors.colours import colour_under

log = logging.getLogger(__name__)


class Outliner:
    """The model loads when it is first needed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.is_on = bool(settings.fusion.masks)

    def masks(self, image: Image, boxes: Boxes) -> Sequence[Floats]:
        return list(self._sam.masks(image, boxes)) if self._sam else []

    def recoloured(self, description: str, image: Image, mask: Mask) -> str:
        """The embedded generator's descriptions begin with a colour. Others' are left alone."""
        if self._settings.generator != "embedded" or not description:
            return description
        return f"{colour_under(image, mask)} {description.partition(' ')[2]}"

    @cached_property
    def _sam(self) -> Sam | None:
        settings = self._settings
        try:
            return Sam(settings.fusion.masks, settings.generation.device, settings.runtime)
        except Sgr3Error as error:
            log.warning("Objects get no masks, so their boxes are looser. %s", error)
            self.is_on = False
            return None
