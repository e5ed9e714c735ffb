"""The demo's data: a tour of a rendered room, and annotated frames of twelve other rooms."""

from pathlib import Path

TOUR = Path(__file__).parent / "data" / "tour.zip"
STARTER = Path(__file__).parent / "data" / "starter"
