"""A camera's messages as rosbags makes them, and bags of them."""

import struct
from fractions import Fraction

import av
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

ROS2 = get_typestore(Stores.ROS2_HUMBLE)
PACKET, FOXGLOVE = (
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
    "foxglove_msgs/msg/CompressedVideo",
)
for _name, _fields in {
    PACKET: "std_msgs/Header header,int32 width,int32 height,string encoding,uint64 pts,"
    "uint8 flags,bool is_bigendian,uint8[] data",
    FOXGLOVE: "builtin_interfaces/Time timestamp,string frame_id,uint8[] data,string format",
}.items():
    ROS2.register(get_types_from_msg(_fields.replace(",", "\n"), _name))


def _new(name, *fields):
    return ROS2.types[name](*fields)


def _bytes(data):
    return np.frombuffer(data, np.uint8)


def header(time_s=1.0, frame="camera_optical"):
    stamp = _new("builtin_interfaces/msg/Time", *divmod(round(time_s * 1e9), 10**9))
    return _new("std_msgs/msg/Header", stamp, frame)


def image(pixels, encoding, time_s=1.0, frame="camera_optical", *, padding=0, height=None):
    rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=99)
    size, big = (height or len(pixels), pixels.shape[1]), int(pixels.dtype.byteorder == ">")
    layout = encoding, big, rows.shape[1], _bytes(rows.tobytes())
    return _new("sensor_msgs/msg/Image", header(time_s, frame), *size, *layout)


def compressed(data, form, time_s=1.0, frame="camera_optical"):
    return _new("sensor_msgs/msg/CompressedImage", header(time_s, frame), form, _bytes(data))


def zstd_image(raw, compress):
    """As zstd_image_transport's publisher packs an Image."""
    start = struct.pack("<IIBII", raw.height, raw.width, 0, raw.step, len(raw.encoding))
    data = start + raw.encoding.encode() + compress(raw.data.tobytes())
    return _new("sensor_msgs/msg/CompressedImage", raw.header, "zstd", _bytes(data))


def video_packets(images, codec="libx264", **options):
    """Each packet's bytes, with the number of its picture, in the order of decoding."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 30)
    encoder.options = {"x265-params": "log-level=none:pools=none", **options}
    pictures = [av.VideoFrame.from_ndarray(pixels, "rgb24") for pixels in images]
    for number, picture in enumerate(pictures):
        picture.pts = number
    return [(p.pts, bytes(p)) for picture in [*pictures, None] for p in encoder.encode(picture)]


def packet(kind, data, codec, time_s):
    head = header(time_s)
    if kind == PACKET:
        return _new(kind, head, 0, 0, codec, 0, 0, False, _bytes(data))
    if kind == FOXGLOVE:
        return _new(kind, head.stamp, head.frame_id, _bytes(data), codec)
    return compressed(data, codec, time_s)


def posed(pose, time_s, parent="odom", child=None):
    """Odometry if there is a `child`, and else a PoseStamped."""
    turn = _new("geometry_msgs/msg/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
    place = _new("geometry_msgs/msg/Pose", _new("geometry_msgs/msg/Point", *pose[:3, 3]), turn)
    if child is None:
        return _new("geometry_msgs/msg/PoseStamped", header(time_s, parent), place)
    still = _new("geometry_msgs/msg/Twist", *[_new("geometry_msgs/msg/Vector3", 0.0, 0.0, 0.0)] * 2)
    place = _new("geometry_msgs/msg/PoseWithCovariance", place, np.zeros(36))
    still = _new("geometry_msgs/msg/TwistWithCovariance", still, np.zeros(36))
    return _new("nav_msgs/msg/Odometry", header(time_s, parent), child, place, still)


def camera_info(k, time_s=1.0, frame="camera_optical", model="plumb_bob", d=(0,) * 5):
    p = np.array([[k.fx, 0, k.cx, 0], [0, k.fy, k.cy, 0], [0, 0, 1, 0]], float)
    model = model, np.array(d, float), p[:, :3].flatten(), np.eye(3).ravel(), p.ravel()
    roi = _new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    fields = header(time_s, frame), k.height, k.width, *model, 0, 0, roi
    return _new("sensor_msgs/msg/CameraInfo", *fields)


def tf(parent, child, pose, time_s=1.0):
    rotation = _new("geometry_msgs/msg/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
    translation = _new("geometry_msgs/msg/Vector3", *pose[:3, 3])
    transform = _new("geometry_msgs/msg/Transform", translation, rotation)
    stamped = _new("geometry_msgs/msg/TransformStamped", header(time_s, parent), child, transform)
    return _new("tf2_msgs/msg/TFMessage", [stamped])


def rvl(units):
    """Wilson's encoder, one pixel at a time, after the size that image_transport puts first."""
    pixels, numbers, at, previous = units.ravel().tolist(), [], 0, 0
    while at < len(pixels):
        start = next((i for i in range(at, len(pixels)) if pixels[i]), len(pixels))
        end = next((i for i in range(start, len(pixels)) if not pixels[i]), len(pixels))
        numbers += [start - at, end - start]
        for pixel in pixels[start:end]:
            numbers.append(((pixel - previous) << 1) ^ ((pixel - previous) >> 31))
            previous = pixel
        at = end
    nibbles = ""
    for number in numbers:
        digits = f"{number:o}"[::-1]
        nibbles += "".join(f"{int(digit) | 8:x}" for digit in digits[:-1]) + digits[-1]
    words = [int(nibbles[i : i + 8].ljust(8, "0"), 16) for i in range(0, len(nibbles), 8)]
    return struct.pack(f"<II{len(words)}I", *units.shape[::-1], *words)


def write_ros2_bag(path, entries, *, storage="sqlite3", compression="none"):
    """`entries` are (time in seconds, topic, message), where a message may also be bytes, or a
    pair of a message and bytes to follow it."""
    plugin = rosbag2.StoragePlugin[storage.upper()]
    writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
    mode = rosbag2.CompressionMode[compression.upper()]
    writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    _write(writer, entries, ROS2, lambda cdr, kind: cdr)
    return path


def write_ros1_bag(path, entries, *, compression=None):
    ros1 = get_typestore(Stores.ROS1_NOETIC)
    definition = "geometry_msgs/TransformStamped[] transforms"
    ros1.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(writer.CompressionFormat[compression.upper()])
    _write(writer, entries, ros1, ROS2.cdr_to_ros1)
    return path


def _write(writer, entries, types, from_cdr):
    links = {}
    with writer:
        for time_s, topic, given in entries:
            data = given
            message, tail = given if isinstance(given, tuple) else (given, b"")
            if not isinstance(message, bytes):
                kind = message.__msgtype__
                data = bytes(from_cdr(ROS2.serialize_cdr(message, kind), kind)) + tail
                if topic not in links:
                    links[topic] = writer.add_connection(topic, kind, typestore=types)
            writer.write(links[topic], round(time_s * 1e9), data)
