# Private: what the nodes say to each other. It may change in any release.

string map_id
string fields   # JSON
uint8[] blobs   # JPEG images, depth and tokens, end to end
