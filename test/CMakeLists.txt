pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
    file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
    foreach(source ${unit_tests})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE tare_tools tare_filter PkgConfig::OTF2 PkgConfig::CMOCKA)
        add_test(NAME ${name} COMMAND ${name})
        set_tests_properties(${name} PROPERTIES LABELS unit)
    endforeach()
endif()

add_executable(pairs programs/pairs.c)
target_link_libraries(pairs PRIVATE tare_trace PkgConfig::OTF2)
set_target_properties(pairs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tare_add_gasp(tare-gasp-test ${CMAKE_CURRENT_SOURCE_DIR}/programs/gasp)
set_target_properties(tare-gasp-test PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} # not to be installed
                                                BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# The system's Python, because that is the one with OTF2's module.
find_program(TARE_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH)
set(pytest ${TARE_PYTHON} -m pytest -q --durations=10 -p no:cacheprovider system)
add_test(NAME system COMMAND ${pytest} -n 2 -m "not alone" WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME system_alone COMMAND ${pytest} -m alone WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(system system_alone PROPERTIES LABELS system TIMEOUT 3000 RUN_SERIAL ON
                     ENVIRONMENT "TARE_BUILD=${PROJECT_BINARY_DIR};TARE_LLVM=${TARE_LLVM_MAJOR}")

if(NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
    return()
endif()

# The runtime once more, under ThreadSanitizer. Like the real one, it finds the command two folders up.
foreach(target tare_runtime tare_spool tare_filter)
    get_target_property(sources ${target} SOURCES)
    get_target_property(folder ${target} SOURCE_DIR)
    list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
    list(APPEND runtime_sources ${sources})
endforeach()
add_library(tare_tsan SHARED ${runtime_sources})
foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS)
    set_property(TARGET tare_tsan APPEND PROPERTY ${property} $<TARGET_PROPERTY:tare_runtime,${property}>)
endforeach()
target_compile_options(tare_tsan PRIVATE -O2 -w -fsanitize=thread --param=tsan-instrument-func-entry-exit=0) # keeps tail calls
target_link_options(tare_tsan PRIVATE LINKER:-z,now,-Bsymbolic-functions)
set_target_properties(tare_tsan PROPERTIES NO_SONAME ON EXPORT_COMPILE_COMMANDS OFF
                                           LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/tsan)
