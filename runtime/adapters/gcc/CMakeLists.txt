target_sources(tare_runtime PRIVATE functions.c hooks.c)

# These come with GCC, in its own folder.
find_program(TARE_GXX g++)
if(TARE_GXX)
    execute_process(COMMAND ${TARE_GXX} -print-file-name= OUTPUT_VARIABLE gcc_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_file(TARE_BACKTRACE_HEADER backtrace.h HINTS ${gcc_folder}/include)
find_library(TARE_BACKTRACE_LIBRARY libbacktrace.a HINTS ${gcc_folder})
find_library(TARE_DEMANGLER_LIBRARY libsupc++.a HINTS ${gcc_folder})
if(TARE_BACKTRACE_HEADER AND TARE_BACKTRACE_LIBRARY AND TARE_DEMANGLER_LIBRARY)
    configure_file(${TARE_BACKTRACE_HEADER} backtrace/backtrace.h COPYONLY) # the headers beside it are GCC's own
    add_library(tare_symbols MODULE symbols.c ../../filter/fortran_names.c)
    target_include_directories(tare_symbols SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/backtrace)
    target_link_libraries(tare_symbols PRIVATE ${TARE_BACKTRACE_LIBRARY} ${TARE_DEMANGLER_LIBRARY} ${CMAKE_DL_LIBS})
    target_link_options(tare_symbols PRIVATE LINKER:--exclude-libs,ALL,--no-undefined)
    set_target_properties(tare_symbols PROPERTIES PREFIX "" OUTPUT_NAME tare-symbols)
endif()
