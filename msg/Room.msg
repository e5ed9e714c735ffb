uint64 id
string type                      # such as kitchen; empty if it is unknown
string name                      # a user's; empty until one is given
int32 floor                      # counts up from 0, the lowest that is mapped
geometry_msgs/Point[] outline    # on the floor; empty without positions
uint64[] neighbours              # through a doorway, by stairs, or in one open plan
Attribute[] attributes
