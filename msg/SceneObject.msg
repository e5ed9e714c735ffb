# A thing in the map. Lengths are in metres, in the frame of the graph's header.

uint64 id            # never given to another object of the same map
string label
float64 confidence   # 0 to 1
string description
string room          # the type of room, or empty

# The stamps of the images that showed it.
builtin_interfaces/Time first_seen
builtin_interfaces/Time last_seen

# Its box, which needs depth and camera poses.
bool has_position
geometry_msgs/Point position           # the centre
geometry_msgs/Quaternion orientation
geometry_msgs/Vector3 size             # the extent along `orientation`

# The camera at the best view, with optical axes: x right, y down, z forward. Needs only poses.
bool has_view_pose
geometry_msgs/Pose view_pose

Attribute[] attributes
