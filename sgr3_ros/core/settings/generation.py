"""What every generator shares."""

from typing import Literal

from pydantic import Field

from sgr3_ros.core.settings.section import Section


class GenerationSettings(Section):
    generator: str = "auto"
    """embedded, vlm, or your own module:Class. auto is vlm if `vlm.url` is set, else embedded."""
    device: str = "auto"
    """Where this stage's models run: auto, cpu, cuda or cuda:N."""
    labels: str = ""
    """A text file of the object labels to use, one a line. Empty takes the built-in ones."""
    more_labels: str = ""
    """A text file of labels to use beside the built-in ones, or beside `labels`."""
    predicates: str = ""
    """A text file of the predicates to use, one a line. Empty takes the built-in ones."""
    second_look: bool = True
    """Name each of the embedded generator's objects again, from crops of its best views."""
    known: Literal["in_view", "whole_graph"] = "in_view"
    """What the generator is told of the map: what may be in view or, as in the paper, all of it."""
    max_known: int = Field(default=40, ge=0, le=1000)
    """The most objects that `in_view` lists."""
    in_flight: int = Field(default=1, ge=1, le=32)
    """Windows sent to the generator at once, so that a server can batch them."""
    outage_s: float = Field(default=600.0, ge=0)
    """How long `sgr3 run` waits for a server that is away. The nodes wait for ever."""
