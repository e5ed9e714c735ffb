"""The real nodes on a live camera's topics, with scripted models."""

import dataclasses
import gzip
import itertools
import time

import pytest
from geometry_msgs.msg import PoseStamped, TransformStamped
from nav_msgs.msg import Path
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image
from support import camera_messages as make
from support.node_parts import SCRIPTED, numbered, views
from support.nodes import LATCHED, Rig, image_message
from support.recordings import assert_quadrants, encoded, level_pose, quadrants, small_frames
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from sgr3_ros.cli.main import main
from sgr3_ros.core.settings import load_settings
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.msg import SceneGraph
from sgr3_ros.ros import losses
from sgr3_ros.ros.description import EXECUTABLES
from sgr3_ros.ros.feed import CameraFeed
from sgr3_ros.ros.player import Player
from sgr3_ros.ros.probe import probe_camera
from sgr3_ros.ros.slam_path import SlamPath, read_poses
from sgr3_ros.sources.camera.outgoing import CameraMessages, Outgoing
from sgr3_ros.sources.camera.transforms import TransformTree
from sgr3_ros.srv import Correct, Edit, Find, Query


def show(rig, publish):
    """Hold the camera on one view until the filter has accepted it."""
    before = rig.value("keyframes", "accepted")

    def is_accepted():
        publish()
        return rig.value("keyframes", "accepted") > before

    rig.until(is_accepted)


def mapped(rig):
    return views(read_graph(rig.map_dir).objects.values())


@pytest.fixture(scope="class")
def robot(tmp_path_factory):
    """In a namespace, on simulated time that stands still, with windows that never time out."""
    with Rig(tmp_path_factory.mktemp("live"), "robot1") as rig:
        rig.other = rig.node.create_publisher(Image, "/robot2/image_raw", 1)
        clock = rig.node.create_publisher(Clock, "/clock", 1)
        paused = Clock()
        paused.clock.sec = 42
        rig.node.create_timer(0.5, lambda: clock.publish(paused))
        settings = {"windows.size": 3, "windows.wait_s": 0, "nodes.backlog": 4}
        rig.start(use_sim_time="true", **SCRIPTED | settings | {"nodes.flush_timeout_s": 10})
        rig.until_ready()
        rig.until(lambda: "there are: /robot2/image_raw" in rig.log)
        camera = rig.node.create_publisher(Image, "camera/image_raw", qos_profile_sensor_data)
        rig.until(lambda: "No image arrives on /robot1/camera/image_raw" in rig.log)
        rig.publish = camera.publish
        rig.show = lambda number, stamp_ns=0, size=(): show(
            rig, lambda: camera.publish(image_message(numbered(number, *size), stamp_ns))
        )
        yield rig


class TestOneRobot:
    @pytest.fixture
    def rig(self, robot):
        robot.script()
        assert robot.call("reset").success
        robot.until(
            lambda: robot.value("keyframes", "buffered") == 0 and not robot.graphs[-1].objects
        )
        return robot

    def test_flush_closes_a_partial_window_and_every_output_follows(self, rig):
        rig.show(1)
        assert not rig.graphs[-1].objects
        assert rig.call("flush").success
        assert mapped(rig) == [1]
        graph = rig.latched(SceneGraph, "scene_graph")
        assert (views(graph.objects), list(graph.added_objects)) == ([1], [graph.objects[0].id])
        assert (graph.header.stamp.sec, graph.header.frame_id) == (42, "")
        assert not graph.objects[0].has_position

        image = rig.latched(Image, "scene_graph/image")
        assert (image.width, image.encoding) == (320, "rgb8")
        first, *markers = rig.latched(MarkerArray, "scene_graph/markers").markers
        assert (first.action, first.header.frame_id) == (Marker.DELETEALL, "map")
        assert any("view_1" in marker.text for marker in markers)
        assert len({(m.ns, m.id) for m in [first, *markers]}) == len(markers) + 1
        for stage in EXECUTABLES:
            assert {"received_hz", "backlog", "dropped", "latency_s", "last_error"} <= set(
                rig.diagnostics[EXECUTABLES[stage]]
            )

    def test_flush_waits_for_the_frames_that_the_filter_has_yet_to_see(self, rig):
        rig.script(keyframes={"delay_s": 1.5})
        for number in (1, 2, 3):
            before = rig.value("camera", "sent")
            rig.publish(image_message(numbered(number)))
            rig.until(lambda before=before: rig.value("camera", "sent") > before)
        assert rig.call("flush").success
        assert mapped(rig) == [1, 2, 3]

    def test_odd_stamps_new_sizes_and_corrupt_frames_stop_nothing(self, rig):
        rig.show(1, 50 * 10**9)
        rig.show(2, 50 * 10**9, (640, 360))
        cut_off = image_message(numbered(9))
        cut_off.data = cut_off.data[:100]
        rig.until(lambda: rig.publish(cut_off) or rig.value("camera", "corrupt"))
        rig.show(3, 10**9)
        assert rig.call("flush").success
        assert mapped(rig) == [1, 2, 3]

    def test_query_and_edit(self, rig):
        rig.show(1)
        rig.call("flush")
        id_ = rig.graphs[-1].objects[0].id
        assert not rig.call("edit", Edit, action="delete", id=id_, map_id="another").success
        assert "no object 99" in rig.call("edit", Edit, action="delete", id=99).message
        edited = rig.call("edit", Edit, action="rename", id=id_, label="cup")
        assert (edited.success, edited.revision) == (True, rig.graphs[-1].revision)
        assert list(rig.graphs[-1].updated_objects) == [id_]
        assert read_graph(rig.map_dir).objects[id_].label == "cup"
        (match,) = rig.call("query", Query, text="mug").matches
        assert (match.object.id, match.object.label, match.has_view) == (id_, "cup", True)
        assert match.image.startswith(str(rig.map_dir))
        assert not rig.call("query", Query, text="").success
        found = rig.call("find", Find, query='{"where": {"label": "cup"}}')
        assert (found.status, found.count, found.matches[0].object.id) == ("found", 1, id_)
        assert (
            rig.call("find", Find, text="wobbly cup", origin=[0.0, 0.0]).status == "not_understood"
        )
        assert not rig.call("find", Find, query='{"were": {}}').success
        views, box = [match.keyframe], [0.1, 0.1, 0.3, 0.3]
        added = rig.call("correct", Correct, action="add", label="pen", keyframes=views, box=box)
        assert added.message.startswith("Added pen")
        assert main(["edit", str(rig.map_dir), "undo"]) == 0  # handed over to the node
        rig.until(lambda: list(rig.graphs[-1].removed_objects) == [int(added.attributes[0].value)])

    def test_save_and_reset_answer_in_mid_window(self, rig):
        rig.show(1)
        rig.call("flush")
        old = rig.graphs[-1].map_id
        rig.script(generation={"away": True})
        for number in (2, 3, 4):
            rig.show(number)
        rig.until(lambda: "away" in rig.value("generation", "message", ""))
        assert rig.call("save").success
        kept = rig.call("reset").message.rpartition(" in ")[2].rstrip(".")
        assert views(read_graph(type(rig.map_dir)(kept)).objects.values()) == [1]
        rig.script()
        rig.until(lambda: rig.value("keyframes", "buffered") == 0)
        rig.show(4)
        assert rig.call("flush").success
        assert (mapped(rig), rig.graphs[-1].map_id != old) == ([4], True)

    def test_an_absent_generator_fills_the_backlog_and_then_the_map_catches_up(self, rig):
        rig.script(generation={"away": True})
        for number in (1, 2, 3, 4):
            rig.show(number)
        dropped = rig.value("camera", "dropped")
        unseen = image_message(numbered(5))
        rig.until(lambda: rig.publish(unseen) or rig.value("camera", "dropped") > dropped + 20)
        assert rig.value("keyframes", "backlog") == 4
        assert "backlog is full" in rig.value("keyframes", "message", "")
        assert "4 of 4 key frames are not in the map" in rig.call("flush").message
        rig.script()
        rig.show(5)
        assert rig.call("flush").success
        assert mapped(rig) == [1, 2, 3, 4, 5]

    def test_flush_waits_for_a_frame_that_a_full_backlog_keeps_at_the_door(self, rig):
        rig.script(generation={"away": True}, keyframes={"delay_s": 1.5})
        for number in (1, 2, 3):
            rig.show(number)
        for number in (4, 5):  # the second comes while the first is judged
            before = rig.value("camera", "sent")
            rig.publish(image_message(numbered(number)))
            rig.until(lambda before=before: rig.value("camera", "sent") > before)
        rig.until(lambda: rig.value("keyframes", "backlog") == 4)
        rig.script(keyframes={"delay_s": 1.5})
        assert rig.call("flush").success
        assert mapped(rig) == [1, 2, 3, 4, 5]

    def test_settings_are_parameters(self, rig):
        names = ["windows.size", "keyframes.threshold"]
        values = rig.call("/robot1/window_node/get_parameters", GetParameters, names=names).values
        assert values[0].integer_value == 3
        assert values[1].double_value == load_settings().keyframes.threshold
        told = rig.call("/robot1/window_node/describe_parameters", DescribeParameters, names=names)
        assert all(about.read_only and about.description for about in told.descriptors)

    def test_doctor_s_probe_describes_the_camera(self, rig):
        camera = rig.node.create_publisher(CompressedImage, "/probed/image/compressed", 5)
        assert not probe_camera(load_settings(), 0.1, "/nothing")[0].ok
        message = CompressedImage(format="jpeg", data=encoded(numbered(1)))
        with rig.repeating(lambda: camera.publish(message)):
            findings = probe_camera(load_settings(), 3, "/probed")
        assert all(finding.ok for finding in findings)
        assert "320×240, jpeg" in findings[1].text and "reliable" in findings[1].text


def test_objects_follow_the_path_of_the_base_and_a_saved_map_needs_no_model(rig):
    rig.start(path_topic="slam/path", **SCRIPTED | {"fusion.merge": "evidence"})
    rig.until_ready()
    # The camera is 0.5 m ahead of the base and 1 m up, and the base is at the origin.
    pose = level_pose(position=(0.5, 0, 1))
    frame = dataclasses.replace(small_frames(1)[0], image=numbered(1), world_from_camera=pose)
    frame = dataclasses.replace(
        frame, depth_m=0 * frame.depth_m + 2, intrinsics=frame.intrinsics.resized(320, 240)
    )
    player, messages = (
        Player(rig.node, compressed=False, best_effort=False),
        CameraMessages(compressed=False),
    )
    base = rig.node.create_publisher(TFMessage, "tf_static", LATCHED)
    base.publish(standing_still("map", "base_link"))
    path = Path()
    path.header.frame_id = "map"

    def publish():
        stamped = PoseStamped()
        stamped.header.stamp.sec, stamped.header.stamp.nanosec = divmod(
            stamp_ns := time.time_ns(), 10**9
        )
        stamped.pose.position.y = 3.0
        stamped.pose.orientation.z, stamped.pose.orientation.w = 1.0, 0.0  # turned right round
        path.poses.append(stamped)
        for message in messages.of(frame, stamp_ns):
            player.publish(message)

    show(rig, publish)
    rig.until(lambda: rig.graphs[-1].objects)
    (before,) = rig.graphs[-1].objects
    assert (rig.graphs[-1].header.frame_id, before.has_position) == ("map", True)
    assert (before.view_pose.position.x, before.position.x) == pytest.approx((0.5, 2.5), abs=0.3)

    rig.node.create_publisher(Path, "slam/path", LATCHED).publish(path)
    rig.until(lambda: rig.graphs[-1].objects[0].view_pose != before.view_pose)
    (after,) = rig.graphs[-1].objects
    at = after.view_pose.position
    assert (at.x, at.y, at.z) == pytest.approx((-0.5, 3, 1), abs=1e-3)
    assert after.position.x == pytest.approx(-before.position.x, abs=0.01)

    rig.interrupt()
    assert "Traceback" not in rig.log
    rig.start(nodes="generation")
    assert rig.latched(SceneGraph, "scene_graph").objects == [after]
    markers = rig.latched(MarkerArray, "scene_graph/markers").markers
    assert [m.pose.position for m in markers if m.type == Marker.CUBE] == [after.position]
    assert not any("torch" in mapping.path for mapping in rig.process("generation").memory_maps())


class Feed:
    """The camera node's feed by itself, in the test's own process."""

    def __init__(self, rig, **camera):
        settings = load_settings(overrides={f"camera.{k}": v for k, v in camera.items()})
        self.feed, self.frames = CameraFeed(rig.node, settings, lambda *_: True), []
        self.player = Player(rig.node, compressed=False, best_effort=False)

    def publish(self, topic, message):
        kind = message.__msgtype__
        self.player.publish(Outgoing(topic, kind, bytes(make.ROS2.serialize_cdr(message, kind))))

    def poll(self):
        self.feed.connect()
        self.frames += filter(None, [self.feed.poll(decode=True)])
        return self.frames


def test_the_first_view_waits_for_depth_and_poses_that_start_late(rig):
    camera, (frame,) = Feed(rig, max_wait_s=2), small_frames(1)

    def publish(*topics):
        t = time.time()
        messages = {
            "cam/image": make.image(frame.image, "rgb8", t),
            "cam/camera_info": make.camera_info(frame.intrinsics, t),
            "cam/depth/image/zstd": make.zstd_image(
                make.image(frame.depth_m, "32FC1", t), gzip.compress
            ),
            "odom": make.posed(frame.world_from_camera, t, child="camera_optical"),
        }
        for topic in topics or messages:
            camera.publish(topic, messages[topic])
        return camera.poll()

    publish("cam/depth/image/zstd", "odom")  # advertised, but then silent for a while
    end_s = time.monotonic() + 3
    rig.until(lambda: publish("cam/image") or time.monotonic() > end_s)
    first = rig.until(publish)[0]
    assert (first.world_frame, first.depth_m.tolist()) == ("odom", frame.depth_m.tolist())


def test_a_live_video_stream_and_no_other_camera_in_its_place(rig):
    camera = Feed(rig, max_wait_s=0.1)
    packets = itertools.cycle(make.video_packets([quadrants()] * 5, tune="zerolatency"))

    def publish():
        camera.publish("front/h264", make.compressed(next(packets)[1], "h264", time.time()))
        return len(camera.poll()) > 7

    rig.until(publish)
    assert_quadrants(camera.frames[-1].image)
    camera.publish("back/image", make.image(quadrants(), "rgb8"))
    rig.node.destroy_publisher(camera.player._publishers["front/h264"])
    rig.until(lambda: camera.poll() and "/front/h264 has lost" in camera.feed.problem())
    assert camera.feed.pairer.topics.image == "/front/h264"


def test_lost_images_are_reported_with_the_fix(monkeypatch, caplog):
    monkeypatch.setattr(losses, "buffer_bytes", lambda: 2 * 212_992)
    for size, step, was_behind, warns in (
        (2_764_800, 1, False, True),
        (200_000, 2, False, True),
        (200_000, 2, True, False),
        (200_000, 1, False, False),
    ):
        caplog.clear()
        watch = losses.Losses()
        for number in range(1, 300, step):
            watch.note(size, number, was_behind=was_behind)
        assert caplog.text.count("rmem_max") == warns
    monkeypatch.setattr(losses, "get_rmw_implementation_identifier", lambda: "rmw_zenoh_cpp")
    caplog.clear()
    losses.Losses().note(2_764_800, 1, was_behind=False)
    assert not caplog.text and "rmem_max" not in losses.fix()


def test_a_path_whose_poses_share_one_stamp_is_dated_as_it_grows():
    slam, transforms, path = SlamPath("base_link"), TransformTree(), Path()
    path.header.frame_id = "map"
    for second in (1, 2, 3):
        pose = level_pose(position=(second, 0, 0))
        transforms.add(make.tf("map", "base_link", pose, second))
        frame = dataclasses.replace(small_frames(1)[0], stamp_ns=second * 10**9)
        slam.note_mounting(
            dataclasses.replace(frame, world_from_camera=pose, world_frame="map"), transforms
        )
        path.poses.append(PoseStamped())
        path.poses[-1].pose.position.x, path.header.stamp.sec = float(second), second
        path.poses[0].pose.position.y = second / 10  # the optimiser moves it
        for stamped in path.poses:
            stamped.header = path.header
        stamps, poses = read_poses(slam.camera_poses([path]))
    assert stamps == [10**9, 2 * 10**9, 3 * 10**9]
    assert poses[0][:3, 3] == pytest.approx((1, 0.3, 0))


def standing_still(parent, child):
    link = TransformStamped(child_frame_id=child)
    link.header.frame_id = parent
    return TFMessage(transforms=[link])
