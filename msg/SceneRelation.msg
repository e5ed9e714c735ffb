# Reads "subject predicate object", as in "cup standing on table".

uint64 id
uint64 subject_id
string predicate
uint64 object_id
float64 confidence   # 0 to 1
Attribute[] attributes
