"""Labelled rooms: furnished from a seed, filmed, and stored as 3RScan and 3DSSG store theirs.

So they go through the same readers as the real data. No GPU or display is needed, but another Mesa
or NumPy may give slightly different pictures. Delete the rooms after changing this tool.

    3RScan/3RScan.json      rooms, rescans, and what moved or was removed
    3RScan/<id>/            sequence.zip, labels.instances.annotated.v2.ply, semseg.v2.json
    3DSSG/                  whole scans, groups of nine objects, and each split's list
    by-name/tuning-kitchen  a link to the scan's folder

Base rooms are `train`, and the rest `validation`. Each split has its own beds, sofas and dining
chairs; where the library has too few, and for the props, splits share them. A rescan keeps its
room's instance ids and world frame, and a moved object's `transform` leads from the room to it.

The labels come from the program that placed the furniture, in 3DSSG's words. Each wall is an
object, and so is a row of books or of kitchen cupboards. Unlike 3RScan, the rooms have exact poses,
complete depth and a focal length of 700 pixels, not about 757, and lack the textured mesh, the
segments, the global class ids and the objects' attributes.
"""

from tools.rooms.dataset import default_root, make_rooms

__all__ = ["default_root", "make_rooms"]
