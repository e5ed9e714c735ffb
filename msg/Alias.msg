# The object that had `id` was merged, and is now the one with `object_id`.
uint64 id
uint64 object_id
