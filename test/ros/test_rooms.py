"""The real nodes on a saved map. Nav2 is played by a publisher of /map and a subscriber."""

import array

import numpy as np
from geometry_msgs.msg import Point, PoseStamped
from nav_msgs.msg import OccupancyGrid
from support.buildings import map_building, picture_of_plan
from support.nodes import LATCHED, Rig

from sgr3_ros.msg import Attribute, Rooms
from sgr3_ros.srv import Goal, Move, Place


def test_rooms_goals_and_the_robots_own_map(tmp_path):
    with Rig(tmp_path) as rig:
        map_building(rig.map_dir)
        rig.start(nodes="generation")
        rooms = rig.latched(Rooms, "scene_graph/rooms")
        assert (rooms.header.frame_id, len(rooms.rooms), len(rooms.doorways)) == ("map", 3, 2)

        request = {"text": "refrigerator", "has_start": True, "start": Point(x=11.0, y=2.0)}
        answer = rig.call("goal", Goal, **request)
        assert answer.success and len(answer.rooms) == 3, answer.message
        answer_id, answer_room = answer.object_id, answer.rooms[0]
        assert answer.route[-1] == answer.goal.pose.position

        near = rig.call("goal", Goal, **request, attributes=[Attribute(key="reach", value="0.1")])
        assert not near.success and "out of reach" in near.message
        assert "no level top" in rig.call("place", Place, text="refrigerator").message
        free = rig.latched(OccupancyGrid, "scene_graph/free_space")
        assert free.header.frame_id == "map" and {*free.data} == {-1, 0, 100}

        sent = []
        rig.node.create_subscription(PoseStamped, "/goal_pose", sent.append, 1)
        rig.finish(rig.sgr3("goal", rig.map_dir, "refrigerator", "--from", "11,2", "--send"))
        assert [(pose.header.frame_id, pose.pose) for pose in sent] == [("map", answer.goal.pose)]
        assert "Whether Nav2 accepts it is unknown" in rig.log

        pixels = picture_of_plan()[::-1]
        pixels[:, 169:171] = 0  # the second door is shut
        values = np.select([pixels == 0, pixels == 205], [100, -1]).astype(np.int8)
        grid = OccupancyGrid(data=array.array("b", values.tobytes()))
        grid.header.frame_id, grid.info.resolution = "map", 0.05
        grid.info.height, grid.info.width = values.shape
        grid.info.origin.position = Point(x=-0.5, y=-0.5)
        rig.node.create_publisher(OccupancyGrid, "map", LATCHED).publish(grid)
        rig.until(lambda: len(rig.latched(Rooms, "scene_graph/rooms").doorways) == 1)
        now = rig.latched(Rooms, "scene_graph/rooms")
        assert [room.id for room in now.rooms] == [room.id for room in rooms.rooms]
        answer = rig.call("goal", Goal, **request)
        assert not answer.success and "no way to refrigerator" in answer.message

        moved = rig.call("move", Move, id=answer_id, position=Point(x=10.0, y=1.0))
        assert moved.success, moved.message
        assert rig.call("goal", Goal, **request).room_id == answer_room
