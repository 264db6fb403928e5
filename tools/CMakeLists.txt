file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/tools/(main|out_of_memory).c$")

# The scripts and styles of the pages, as the table that page/page.h declares.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.css *.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
foreach(asset ${assets})
    file(READ ${asset} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND asset_rows "{\"${asset}\", \"${bytes}\"},\n")
endforeach()
file(CONFIGURE OUTPUT assets.c
     CONTENT "#include \"page/page.h\"\nconst struct asset built_in_assets[] = {\n@asset_rows@{0}};\n" @ONLY)

add_library(tare_tools STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/assets.c) # for the unit tests too
target_include_directories(tare_tools PUBLIC .)
find_library(ZLIB_ARCHIVE NAMES libz.a z REQUIRED) # static if possible: every measured run starts `tare`
target_link_libraries(tare_tools PUBLIC tare_trace PkgConfig::DW supc++ PRIVATE ${ZLIB_ARCHIVE}) # supc++ demangles

add_executable(tare main.c)
if(NOT TARE_SANITIZE) # which has an allocator of its own
    target_sources(tare PRIVATE out_of_memory.c)
endif()
target_link_libraries(tare PRIVATE tare_tools tare_trace tare_filter ${CMAKE_DL_LIBS})
list(JOIN TARE_FEATURES ", " features)
target_compile_definitions(tare PRIVATE TARE_FEATURES="${features}")
set_target_properties(tare PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# libotf2 calls itself several times for each event, which is a fifth faster without the dynamic linker's stubs.
find_library(OTF2_ARCHIVE NAMES libotf2.a HINTS ${OTF2_LIBRARY_DIRS})
if(OTF2_ARCHIVE)
    target_link_libraries(tare PRIVATE ${OTF2_ARCHIVE})
    target_link_options(tare PRIVATE LINKER:--as-needed,--wrap=fwrite) # for trace/otf2/relay.c
else()
    target_link_libraries(tare PRIVATE PkgConfig::OTF2)
endif()

add_custom_command(TARGET tare POST_BUILD COMMAND tare describe ${PROJECT_BINARY_DIR}/share)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION share)
