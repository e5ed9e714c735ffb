"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Fields are bool, int, float, str, a Literal or a tuple of strings, as ROS parameters are.

    None is never a value: an empty string or 0 switches a thing off. The string under a field is
    its description in the manual and in `ros2 param describe`.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )
