"""A small rendered scan in the layout of 3RScan and 3DSSG: six frames of a kitchen table."""

from pathlib import Path

ROOMS = Path(__file__).parents[1] / "fixtures" / "rooms"
GRAPHS = ROOMS / "3DSSG"
(SCAN,) = (path for path in (ROOMS / "3RScan").iterdir() if path.is_dir())
