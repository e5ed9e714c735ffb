cmake_minimum_required(VERSION 3.21)
project(sgr3_ros C CXX)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB _interfaces RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${_interfaces}
  DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)
include(cmake/wheel_compat.cmake)

# setup.py runs this build for the messages alone, and packs the Python code itself.
if(NOT SGR3_INTERFACES_ONLY)
  set(_checkout ${PROJECT_SOURCE_DIR})
  # rosidl has already called ament_python_install_package(sgr3_ros), and a second call is an
  # error. Lay the hand-written modules beside the generated ones, leaving rosidl's __init__.py.
  install(DIRECTORY sgr3_ros/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}"
    PATTERN "__pycache__" EXCLUDE PATTERN "*.pyc" EXCLUDE
    PATTERN "sgr3_ros/__init__.py" EXCLUDE)
endif()

# One executable in lib/sgr3_ros for each line of [project.scripts].
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
set(_entry "^([a-z0-9_]+) = \"(sgr3_ros[a-z0-9_.]*):([a-z0-9_]+)\"$")
file(STRINGS pyproject.toml _lines REGEX "${_entry}")
foreach(_line IN LISTS _lines)
  string(REGEX MATCH "${_entry}" _ "${_line}")
  set(_name ${CMAKE_MATCH_1})
  set(_module ${CMAKE_MATCH_2})
  set(_function ${CMAKE_MATCH_3})
  configure_file(cmake/executable.sh.in scripts/${_name} @ONLY FILE_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/scripts/${_name} DESTINATION lib/${PROJECT_NAME})
endforeach()
if(NOT SGR3_INTERFACES_ONLY)  # puts the command on the PATH of a sourced workspace
  install(PROGRAMS ${PROJECT_BINARY_DIR}/scripts/sgr3 DESTINATION bin)
endif()
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
