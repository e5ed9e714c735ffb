# An object that answers a question.

SceneObject object
float64 score               # 0 to 1
string matched_by           # such as label, synonym, appearance or relation
SceneRelation[] relations   # those that it takes part in
SceneObject[] related       # their other ends

# Its best view.
bool has_view
uint64 keyframe
string image                # the JPEG file, on the host of the generation node
float64[4] box              # left, top, right, bottom, from 0 to 1

Attribute[] attributes
