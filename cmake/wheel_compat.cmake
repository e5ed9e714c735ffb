# The ros-* wheels export include paths of the machine that built them (/opt/python/...).
# Drop them. Changes nothing on an apt install.
get_directory_property(_imported IMPORTED_TARGETS)
list(FILTER _imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(_target IN LISTS _imported)
  get_target_property(_dirs ${_target} INTERFACE_INCLUDE_DIRECTORIES)
  if(_dirs)
    list(FILTER _dirs EXCLUDE REGEX "^/opt/python/")
    set_target_properties(${_target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${_dirs}")
  endif()
endforeach()
