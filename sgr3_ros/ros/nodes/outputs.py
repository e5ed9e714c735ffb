"""The public topics."""

from __future__ import annotations

import logging
import math
import time
from pathlib import Path

from nav_msgs.msg import Path as CameraPath
from rclpy.node import Node
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from sgr3_ros import msg
from sgr3_ros.core.errors import InputError
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.ros.graph_messages import GraphMessages
from sgr3_ros.ros.nodes.stage import LATCHED
from sgr3_ros.ros.view_messages import MarkerMessages, image_message, path_message
from sgr3_ros.viz.summary import describe_changes

log = logging.getLogger(__name__)
_DRAW_EVERY_S = 1.0


class Outputs:
    def __init__(self, node: Node, map_dir: Path, diagram_frame: str) -> None:
        self._node, self._map_dir = node, map_dir
        self._graph = node.create_publisher(msg.SceneGraph, "scene_graph", LATCHED)
        self._markers = node.create_publisher(MarkerArray, "scene_graph/markers", LATCHED)
        self._image = node.create_publisher(Image, "scene_graph/image", LATCHED)
        self._path = node.create_publisher(CameraPath, "scene_graph/path", LATCHED)
        self._graph_messages = GraphMessages()
        self._marker_messages = MarkerMessages(diagram_frame)
        self._published = self._drawn = SceneGraph()
        self._drawn_s = -math.inf

    def publish(self, graph: SceneGraph, changes: Changes) -> None:
        """Does nothing if this revision is out already."""
        before = self._published
        if (graph.map_id, graph.revision) != (before.map_id, before.revision):
            stamp = self._node.get_clock().now().to_msg()
            self._graph.publish(self._graph_messages.of(graph, changes, stamp))
            self._published = graph
            log.info("%s", describe_changes(graph, changes, before))

    def draw(self, *, hurried: bool) -> None:
        """Bring the pictures up to date; if work is waiting, only now and then."""
        graph, now_s = self._published, time.monotonic()
        if graph is self._drawn or (hurried and now_s - self._drawn_s < _DRAW_EVERY_S):
            return
        self._drawn, self._drawn_s = graph, now_s
        self._markers.publish(self._marker_messages.of(graph))
        stamp = self._node.get_clock().now().to_msg()
        self._path.publish(path_message(graph, stamp))
        if graph.keyframes:
            try:
                self._image.publish(image_message(graph, self._map_dir, stamp))
            except (OSError, InputError) as error:
                log.warning("There is no annotated image: %s", error)
