"""Arrays as fields of what is stored or sent as JSON."""

from __future__ import annotations

import base64
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema


def encode_array(array: NDArray[Any]) -> list[Any]:
    return [array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]


def decode_array(value: list[Any]) -> NDArray[Any]:
    dtype, shape, text = value
    return np.frombuffer(base64.b64decode(text), dtype).reshape(shape)


_ARRAY = core_schema.no_info_after_validator_function(
    decode_array,
    core_schema.list_schema(),
    serialization=core_schema.plain_serializer_function_ser_schema(encode_array),
)
Array = Annotated[NDArray[Any], GetPydanticSchema(lambda _type, _handler: _ARRAY)]
