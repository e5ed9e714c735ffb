import pytest

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources.camera.topics import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    SeveralTopicsError,
    Topics,
    choose_topics,
)


def choose(names, encodings=None, **settings):
    def kind(name):
        return CAMERA_INFO if "info" in name else COMPRESSED_IMAGE if "compr" in name else IMAGE

    listed = [(name, [kind(name)]) for name in names.split()]
    return choose_topics(listed, CameraSettings(**settings), encodings)


def with_transports(*names):
    return " ".join(f"{n} {n}/compressed {n}/compressedDepth" for n in names)


def test_realsense_prefers_aligned_depth_and_passes_over_infrared():
    streams = ["color/image_raw", "depth/image_rect_raw", "infra1/image_rect_raw"]
    streams.append("aligned_depth_to_color/image_raw")
    names = with_transports(*(f"/camera/camera/{stream}" for stream in streams))
    names += "".join(f" /camera/camera/{s.split('/')[0]}/camera_info" for s in streams)
    assert choose(names + " /scene_graph/image") == Topics(
        "/camera/camera/color/image_raw",
        "/camera/camera/color/camera_info",
        "/camera/camera/aligned_depth_to_color/image_raw",
        "/camera/camera/aligned_depth_to_color/camera_info",
    )


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (with_transports("/image_raw") + " /camera_info", ("/image_raw", "/camera_info")),
        ("/cam/image/compressed", ("/cam/image/compressed",)),
        ("image camera_info", ("image", "camera_info")),
        (
            "/rgbd/image /rgbd/depth_image /rgbd/camera_info",
            ("/rgbd/image", "/rgbd/camera_info", "/rgbd/depth_image"),
        ),
        (
            "/depth_camera/image_raw /depth_camera/depth/image_raw",
            ("/depth_camera/image_raw", "", "/depth_camera/depth/image_raw"),
        ),
        (
            "/oak/rgb/image_raw /oak/stereo/image_raw /oak/stereo/camera_info",
            ("/oak/rgb/image_raw", "", "/oak/stereo/image_raw", "/oak/stereo/camera_info"),
        ),
        (
            "/c/rgb/image /c/depth/image/compressed /c/depth/image/compressedDepth /c/camera_info",
            ("/c/rgb/image", "/c/camera_info", "/c/depth/image/compressedDepth"),
        ),
        ("/hand/image /left/depth/image /right/depth/image", ("/hand/image",)),
        ("/a/image /b/camera_info", ("/a/image",)),
    ],
)
def test_a_lone_colour_topic_is_found_with_what_belongs_to_it(names, expected):
    assert choose(names) == Topics(*expected)


def test_encodings_outweigh_names():
    encodings = {"/depth_sensor/image": "rgb8", "/range": "32FC1"}
    assert choose(" ".join(encodings), encodings) == Topics("/depth_sensor/image", depth="/range")


def test_several_cameras_need_a_choice():
    names = "/front/image /front/depth /back/image /back/depth"
    with pytest.raises(SeveralTopicsError, match=r"/back/image, /front/image.*image_topic"):
        choose(names)
    assert choose(names, image_topic="front/image") == Topics("/front/image", depth="/front/depth")
    assert choose(names, image_topic="/back/image", depth_topic="None") == Topics("/back/image")


def test_an_absent_topic_lists_those_that_exist():
    with pytest.raises(InputError, match=r"no image topic /rgb\. .*/cam/image"):
        choose("/cam/image", image_topic="/rgb")


def under(prefix, streams):
    return " ".join(f"{prefix}/{stream}" for stream in streams.split())


@pytest.mark.parametrize(
    ("prefix", "streams", "colour", "depth"),
    [
        (
            "/camera/camera",
            "color/image_raw aligned_depth_to_infra1/image_raw aligned_depth_to_color/image_raw",
            "color/image_raw",
            "aligned_depth_to_color/image_raw",
        ),
        (
            "/orbbec",
            "color/image_raw left_ir/image_raw depth/image_raw depth/image_unaligned",
            "color/image_raw",
            "depth/image_raw",
        ),
        (
            "/zed/zed_node",
            "left/image_rect_color right/image_rect_color rgb/image_rect_color"
            " rgb_raw/image_raw_color rgb_gray/image_rect_gray stereo_raw/image_raw_color"
            " stereo/image_rect_color confidence/confidence_map depth/depth_registered",
            "rgb/image_rect_color",
            "depth/depth_registered",
        ),
        (
            "/zed/zed_node",
            "rgb/color/rect/image rgb/gray/rect/image depth/depth_registered",
            "rgb/color/rect/image",
            "depth/depth_registered",
        ),
        (
            "/oak",
            "rgb/image_raw rgb/image_rect rgb/preview/image_raw left/image_raw right/image_raw"
            " stereo/image_raw nn/passthrough/image_raw",
            "rgb/image_raw",
            "stereo/image_raw",
        ),
        (
            "",
            "rgb/image_raw depth/image_raw depth_to_rgb/image_raw rgb_to_depth/image_raw",
            "rgb/image_raw",
            "depth_to_rgb/image_raw",
        ),
        ("/cam", "image_raw image_mono image_rect image_rect_color", "image_rect_color", ""),
        (
            "",
            "camera/left/image depth/left/image depth/right/image",
            "camera/left/image",
            "depth/left/image",
        ),
    ],
)
def test_each_maker_s_names_need_no_argument(prefix, streams, colour, depth):
    names = " ".join(f"{name} {name}/zstd" for name in under(prefix, streams).split())
    topics = choose(f"{names} {with_transports(*under(prefix, streams).split())}")
    assert (topics.image, topics.depth) == (f"{prefix}/{colour}", depth and f"{prefix}/{depth}")


@pytest.mark.parametrize("camera", ["frontleft", "left", "right", "back", "hand"])
def test_spot_s_depth_follows_from_the_camera(camera):
    kinds, places = ("camera", "depth", "depth_registered"), "frontleft left right back hand"
    names = " ".join(f"/spot/{kind}/{place}/image" for kind in kinds for place in places.split())
    topics = choose(names, image_topic=f"/spot/camera/{camera}/image")
    assert topics.depth == f"/spot/depth_registered/{camera}/image"


@pytest.mark.parametrize("webcam", ["/image_raw", "/usb_cam/image_raw", "/camera/usb/image_raw"])
def test_a_camera_without_depth_does_not_take_another_s(webcam):
    names = f"{webcam} /camera/color/image_raw /camera/depth/image_raw"
    assert choose(names, image_topic=webcam) == Topics(webcam)
    with pytest.raises(SeveralTopicsError):
        choose(names)


def test_pictures_of_a_type_that_is_not_read_are_named():
    with pytest.raises(InputError, match=r"/image/theora .*theora_image_transport.*Republish"):
        choose_topics([("/image/theora", ["theora_image_transport/msg/Packet"])], CameraSettings())
