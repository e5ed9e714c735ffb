uint64 id
uint64[2] rooms                  # on two floors, it is a flight of stairs
bool has_position
geometry_msgs/Point position     # on the floor, in the middle of the opening
Attribute[] attributes
