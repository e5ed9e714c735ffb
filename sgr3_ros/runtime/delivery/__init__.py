"""How an accepted view reaches the map exactly once, whatever crashes. There is no ROS in here.

The key-frame stage keeps each key frame in a spool on disk. Every later stage reports once a second
which key frames it holds, and the last one reports those that it has stored. A key frame that
nobody holds is sent again, and the map ignores one that it already has.
"""
