file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(tare_trace STATIC ${sources})
target_link_libraries(tare_trace PUBLIC PkgConfig::GLIB PkgConfig::JANSSON m PRIVATE tare_spool)
target_include_directories(tare_trace SYSTEM PRIVATE ${DW_INCLUDE_DIRS})
target_include_directories(tare_trace SYSTEM PUBLIC ${OTF2_INCLUDE_DIRS}) # its users choose how to link it
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    set_source_files_properties(otf2/relay.c PROPERTIES COMPILE_OPTIONS -mprfchw) # or it prefetches only for reading
endif()
