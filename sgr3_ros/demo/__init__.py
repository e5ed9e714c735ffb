"""The demo's data: a tour of two rendered rooms, and annotated frames of twelve others."""

from pathlib import Path

TOUR = Path(__file__).parent / "data" / "tour.mp4"
STARTER = Path(__file__).parent / "data" / "starter"
