"""The filter's buffer on the device that encodes the frames, with exact late interaction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

if TYPE_CHECKING:
    from sgr3_ros.core.frame import Floats

_BLOCK_SCORES = 1 << 25
"""Token pairs scored at once: 128 MB, however large the buffer."""


class DeviceBuffer:
    def __init__(self, device: str) -> None:
        self._device = device
        self._entries: dict[int, torch.Tensor] = {}

    def put(self, slot: int, tokens: Floats) -> None:
        self._entries[slot] = torch.tensor(tokens, device=self._device)

    def similarities(self, tokens: Floats, slots: Sequence[int]) -> Floats:
        """Sim for each slot: the mean, over `tokens`, of each one's best cosine in that entry."""
        query = torch.tensor(tokens, device=self._device)
        # Only entries of one length are stacked, so no padding can enter a maximum.
        by_length: dict[int, list[int]] = {}
        for place, slot in enumerate(slots):
            by_length.setdefault(len(self._entries[slot]), []).append(place)
        scores = query.new_empty(len(slots))
        for length, places in by_length.items():
            step = max(1, _BLOCK_SCORES // (length * len(query)))
            for start in range(0, len(places), step):
                chosen = places[start : start + step]
                block = torch.stack([self._entries[slots[place]] for place in chosen])
                scores[chosen] = (block @ query.T).amax(dim=1).mean(dim=1)
        return np.asarray(scores.cpu().numpy(), np.float32)
