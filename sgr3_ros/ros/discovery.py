"""Which of a running system's topics are the camera's, as they come and go."""

from __future__ import annotations

import logging
import pkgutil
from functools import cache

from rclpy.node import Node

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources.camera import topics as kinds
from sgr3_ros.sources.camera.topics import IMAGE_TYPES, Topics, choose_topics

log = logging.getLogger(__name__)
_READ = {*IMAGE_TYPES, *kinds.POSE_TYPES, kinds.CAMERA_INFO}
_NAMED = ("image_topic", "depth_topic", "camera_info_topic", "pose_topic")


@cache
def message_class(kind: str) -> type | None:
    """None if its package is not installed."""
    try:
        return pkgutil.resolve_name(kind.replace("/msg/", ".msg:"))  # type: ignore[no-any-return]
    except ImportError:
        return None


class Discovery:
    def __init__(self, node: Node, camera: CameraSettings) -> None:
        self._node = node
        given = {name: getattr(camera, name) for name in _NAMED}
        self._camera = camera.model_copy(
            update={n: self.resolve(t) for n, t in given.items() if t.lower() not in ("", "none")}
        )
        self._found_image = ""
        self.types: dict[str, str] = {}
        """Of the topics that have a publisher, and could be read."""

    def choose(self) -> Topics:
        """Raises InputError with the reason why there is no camera."""
        self.types = {
            name: types[0]
            for name, types in self._node.get_topic_names_and_types()
            if (types[0] in _READ or kinds.UNREAD_IMAGE_TYPE.search(types[0]))
            and self._node.count_publishers(name)
        }
        camera = self._camera
        if not camera.image_topic and self._found_image:
            # For good: another camera must not take the place of one that is unplugged.
            if self._found_image not in self.types:
                raise InputError(
                    f"{self._found_image} has lost its publisher. Plug the camera in again, or"
                    " start the nodes again to take another."
                )
            camera = camera.model_copy(update={"image_topic": self._found_image})
        topics = self._choose(camera)
        kind = self.types[topics.image]
        if not message_class(kind):
            package = kind.partition("/")[0].replace("_", "-")
            raise InputError(
                f"{topics.image} needs its messages: install ros-$ROS_DISTRO-{package}."
            )
        self._found_image = topics.image
        return topics

    def _choose(self, camera: CameraSettings) -> Topics:
        listed = {name: [kind] for name, kind in self.types.items()}
        prefix = self._node.get_namespace().rstrip("/") + "/"
        own = {name: types for name, types in listed.items() if name.startswith(prefix)}
        is_own = camera.image_topic.startswith(prefix) or not camera.image_topic
        named = {
            name: listed[name] for name in (getattr(camera, n) for n in _NAMED) if name in listed
        }
        try:
            return choose_topics((own | named if is_own else listed).items(), camera)
        except InputError as error:
            found = [name for name, kind in self.types.items() if kind in IMAGE_TYPES]
            hint = ""
            if not found:
                hint = " Start the camera, in the same ROS_DOMAIN_ID, or `sgr3 play` a recording."
            elif is_own and (others := [name for name in found if name not in own]):
                hint = f" Outside the namespace {prefix} there are: {', '.join(others)}."
            raise InputError(f"{error}{hint}") from error

    def resolve(self, topic: str) -> str:
        try:
            return str(self._node.resolve_topic_name(topic))
        except Exception as error:  # rclpy's own, which differ between distributions
            raise InputError(
                f"{topic!r} is not a topic name: use letters, digits, _ and /."
            ) from error
