# Lets find_package(hypha) find this archive, wherever it is unpacked. It defines hypha::hypha.

if(TARGET hypha::hypha)
  return()
endif()

get_filename_component(_hypha_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
# Hypha's headers call Abseil, and its code needs a later C++ library than some systems have.
file(GLOB _hypha_libraries "${_hypha_root}/lib/libabsl_*" "${_hypha_root}/lib/libstdc++.*")

add_library(hypha::hypha SHARED IMPORTED)
set_target_properties(hypha::hypha PROPERTIES
  IMPORTED_LOCATION "${_hypha_root}/lib/libhypha.so"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_hypha_root}/include"
  INTERFACE_LINK_LIBRARIES "${_hypha_libraries}")

unset(_hypha_libraries)
unset(_hypha_root)
