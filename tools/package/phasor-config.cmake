#   find_package(phasor REQUIRED)
#   target_link_libraries(app PRIVATE phasor::phasor)

if(NOT TARGET phasor::phasor)
  get_filename_component(_phasor_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  file(GLOB _phasor_abseil "${_phasor_prefix}/lib/phasor/libabsl_*.so.*")
  add_library(phasor::phasor SHARED IMPORTED)
  set_target_properties(phasor::phasor PROPERTIES
    IMPORTED_LOCATION "${_phasor_prefix}/lib/libphasor.so"
    IMPORTED_SONAME libphasor.so
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_INCLUDE_DIRECTORIES "${_phasor_prefix}/include;${_phasor_prefix}/include/phasor/third_party"
    INTERFACE_LINK_LIBRARIES "${_phasor_abseil}")
  unset(_phasor_abseil)
  unset(_phasor_prefix)
endif()
