# Defines sumfact::sumfact, the shared library, and sumfact::static.
if(NOT TARGET sumfact::sumfact)
    get_filename_component(_sumfact "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
    add_library(sumfact::sumfact SHARED IMPORTED)
    set_target_properties(sumfact::sumfact PROPERTIES
        IMPORTED_LOCATION "${_sumfact}/lib/libsumfact.so.0"
        IMPORTED_SONAME libsumfact.so.0
        INTERFACE_INCLUDE_DIRECTORIES "${_sumfact}/include")
    add_library(sumfact::static STATIC IMPORTED)
    set_target_properties(sumfact::static PROPERTIES
        IMPORTED_LOCATION "${_sumfact}/lib/libsumfact.a"
        INTERFACE_INCLUDE_DIRECTORIES "${_sumfact}/include"
        INTERFACE_LINK_LIBRARIES "pthread;dl;m")
    unset(_sumfact)
endif()
