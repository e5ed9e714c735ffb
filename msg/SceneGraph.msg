# One revision of a map. It is whole, so a late or slow subscriber needs only the last message.

std_msgs/Header header   # frame_id is the world frame, or empty while the map has no poses
string map_id            # changes on a reset; ids and revisions hold within one map
uint64 revision          # grows by one, so a gap shows that the changes below miss something

SceneObject[] objects
SceneRelation[] relations
Alias[] aliases

# The ids that this revision touched.
uint64[] added_objects
uint64[] updated_objects
uint64[] removed_objects
uint64[] added_relations
uint64[] updated_relations
uint64[] removed_relations

Attribute[] attributes
