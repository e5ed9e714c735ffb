from contextlib import closing

import numpy as np
from support.days import Days
from support.world import Thing, World, dining_room

from sgr3_ros.mapping.alignment.published_frame import choose_frame
from sgr3_ros.mapping.evidence import Submap
from sgr3_ros.mapping.saved.folder import MapFolder


def estimate(map, keyframes):
    piece = Submap(id=map.next_id("piece"), scale_error=0.1)
    map.submaps.put(piece.id, piece)
    for keyframe in keyframes:
        map.space.place(keyframe, piece.id, np.eye(4))
    map.header.session = keyframes[0].session
    choose_frame(map)
    return piece.id


def test_only_the_first_session_chooses_the_estimated_frame(tmp_path):
    days = Days(tmp_path)
    days.map("monday", World(dining_room()), 0, 1, 2)
    days.map("hall", World([Thing("bed", 12, 2, 4)], seed=1), 0, 1, 2)
    with closing(MapFolder(tmp_path)) as folder:
        map = folder.read()
        monday, hall = (map.keyframes.of_session(number) for number in (1, 2))
        estimate(map, monday[:1])
        largest = estimate(map, monday[1:])
        assert map.header.published_pieces == (largest,)
        estimate(map, hall)
        assert len(hall) > len(monday[1:]) and map.header.published_pieces == (largest,)
