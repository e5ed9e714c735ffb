"""The markers and the annotated image as ROS messages."""

from __future__ import annotations

import array
from pathlib import Path

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseStamped, Vector3
from nav_msgs.msg import Path as CameraPath
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.ros.graph_messages import Reused, pose_message, time_message, xyz
from sgr3_ros.sources.pictures import decode_picture
from sgr3_ros.viz import markers
from sgr3_ros.viz.annotated import annotate

_SHAPES = {"cube": Marker.CUBE, "text": Marker.TEXT_VIEW_FACING, "lines": Marker.LINE_LIST}


class MarkerMessages:
    """Their stamps are zero, which tells RViz to use the latest transform."""

    def __init__(self, diagram_frame: str) -> None:
        self._layout = markers.MarkerLayout(diagram_frame)
        self._markers = Reused(_marker)

    def of(self, graph: SceneGraph) -> MarkerArray:
        drawing = self._layout.draw(graph)
        # DELETEALL clears every namespace only if its own is empty.
        clear = Marker(header=Header(frame_id=drawing.frame_id), action=Marker.DELETEALL)
        drawn = self._markers({(m.ns, m.id): (drawing.frame_id, m) for m in drawing.markers})
        return MarkerArray(markers=[clear, *drawn])


def _marker(placed: tuple[str, markers.Marker]) -> Marker:
    frame_id, marker = placed
    return Marker(
        header=Header(frame_id=frame_id),
        ns=marker.ns,
        id=int(marker.id),
        type=_SHAPES[marker.shape],
        pose=pose_message(marker.position, marker.orientation),
        scale=xyz(Vector3, marker.scale),
        color=ColorRGBA(**dict(zip("rgba", map(float, marker.colour), strict=True))),
        text=marker.text,
        points=[xyz(Point, point) for point in marker.points],
        frame_locked=True,
    )


def image_message(graph: SceneGraph, map_dir: Path, stamp: Time) -> Image:
    """The latest key frame with its objects. The graph must have one."""
    keyframe = graph.keyframes[max(graph.keyframes)]
    file = map_dir / keyframe.image
    image = annotate(graph, keyframe.id, decode_picture(file.read_bytes(), str(file)))
    height, width = image.shape[:2]
    message = Image(height=height, width=width, encoding="rgb8", step=3 * width)
    message.header.stamp, message.data = stamp, array.array("B", image.tobytes())
    return message


def path_message(graph: SceneGraph, stamp: Time) -> CameraPath:
    """The camera's poses at the latest session's key frames, with optical axes."""
    frame_id, latest = graph.frame_id or "", max(graph.sessions, default=0)
    poses = [
        PoseStamped(
            header=Header(stamp=time_message(keyframe.stamp_ns), frame_id=frame_id),
            pose=pose_message(keyframe.pose.position, keyframe.pose.orientation),
        )
        for keyframe in graph.keyframes.values()
        if keyframe.pose and keyframe.session == latest
    ]
    return CameraPath(header=Header(stamp=stamp, frame_id=frame_id), poses=poses)
