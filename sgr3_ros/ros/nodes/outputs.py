"""The public topics. Changes go out at once, and all that shows the whole map as time allows."""

from __future__ import annotations

import logging
from pathlib import Path

from nav_msgs.msg import Path as CameraPath
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from sgr3_ros import msg
from sgr3_ros.core.errors import InputError
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.ros.graph_messages import GraphMessages
from sgr3_ros.ros.nodes.stage import LATCHED
from sgr3_ros.ros.view_messages import MarkerMessages, image_message, path_message
from sgr3_ros.runtime.pace import Pace
from sgr3_ros.runtime.writer import summed
from sgr3_ros.viz.summary import describe_changes

log = logging.getLogger(__name__)
_DRAW_EVERY_S = 1.0
_RECENT = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""More revisions than come between two snapshots, so that a late subscriber can catch up."""


class Outputs:
    def __init__(self, node: Node, map_dir: Path, diagram_frame: str) -> None:
        self._node, self._map_dir = node, map_dir
        self._graph = node.create_publisher(msg.SceneGraph, "scene_graph", LATCHED)
        self._changes = node.create_publisher(msg.SceneGraph, "scene_graph/changes", _RECENT)
        self._markers = node.create_publisher(MarkerArray, "scene_graph/markers", LATCHED)
        self._image = node.create_publisher(Image, "scene_graph/image", LATCHED)
        self._path = node.create_publisher(CameraPath, "scene_graph/path", LATCHED)
        self._graph_messages = GraphMessages()
        self._marker_messages = MarkerMessages(diagram_frame)
        self._latest = self._snapshot = self._drawn = SceneGraph()
        self._steps: list[Changes] = []
        """Those since the last snapshot."""
        self._snapshots, self._drawings = Pace(), Pace()

    @property
    def is_behind(self) -> bool:
        """Whether a change has gone out that no snapshot holds yet."""
        return self._snapshot is not self._latest

    def publish(self, graph: SceneGraph, changes: Changes) -> None:
        """Does nothing if this revision is out already."""
        before = self._latest
        if (graph.map_id, graph.revision) == (before.map_id, before.revision):
            return
        if is_new := graph.map_id != before.map_id:
            self.snapshot(now=True)  # the last of the old map
        start = graph if is_new else before
        stamp = self._node.get_clock().now().to_msg()
        own = summed(start, graph, [changes])
        self._changes.publish(self._graph_messages.of_changes(graph, own, stamp, start.revision))
        self._latest = graph
        self._steps.append(changes)
        self.snapshot(now=is_new)
        log.info("%s", describe_changes(graph, changes, before))

    def snapshot(self, *, now: bool = False) -> None:
        """Publish the whole graph, with all changes since the last time, if that is due."""
        graph = self._latest
        if not self.is_behind or not (now or self._snapshots.allows(graph)):
            return
        start = self._snapshot if self._snapshot.map_id == graph.map_id else graph
        since = start.revision if graph.revision - start.revision > 1 else None
        with self._snapshots.running():
            stamp = self._node.get_clock().now().to_msg()
            changes = summed(start, graph, self._steps)
            self._graph.publish(self._graph_messages.of(graph, changes, stamp, since))
        self._snapshot, self._steps = graph, []

    def draw(self, *, hurried: bool) -> None:
        """Bring the pictures up to date; if work is waiting, only now and then."""
        graph = self._latest
        if graph is not self._drawn and self._drawings.allows(graph, _DRAW_EVERY_S * hurried):
            self._drawn = graph
            with self._drawings.running():
                self._draw(graph)

    def _draw(self, graph: SceneGraph) -> None:
        self._markers.publish(self._marker_messages.of(graph))
        stamp = self._node.get_clock().now().to_msg()
        self._path.publish(path_message(graph, stamp))
        if graph.keyframes and graph.keyframes[max(graph.keyframes)].image:
            try:
                self._image.publish(image_message(graph, self._map_dir, stamp))
            except (OSError, InputError) as error:
                log.warning("There is no annotated image: %s", error)
