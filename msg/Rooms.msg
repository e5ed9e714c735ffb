# The rooms of a map, whole. Each object names its room in the attribute room_id.

std_msgs/Header header   # frame_id is the world frame, or empty while the map has no poses
string map_id
uint64 revision          # of the scene graph, when the rooms last changed

Room[] rooms
Doorway[] doorways
Alias[] aliases          # the ids of merged rooms, and the rooms that they became

Attribute[] attributes
