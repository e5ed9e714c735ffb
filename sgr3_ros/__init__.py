# colcon installs rosidl's empty file in place of this one, so put nothing else here. The path is
# extended so that the generated sgr3_ros.msg and sgr3_ros.srv are found from a source tree.
from pkgutil import extend_path

__path__ = extend_path(__path__, __name__)
