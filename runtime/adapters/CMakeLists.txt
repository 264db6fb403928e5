# The adapters that need no library are part of the runtime.
target_sources(tare_runtime PRIVATE load.c pthread/locks.c pthread/mutexes.c pthread/threads.c)
foreach(target tare_runtime tare_static)
    target_sources(${target} PRIVATE streams/bursts.c streams/simulator.c)
endforeach()
target_sources(tare_runtime PRIVATE process/lifetime.c process/locked_memory.c process/signal_stack.c process/sleeps.c)
target_sources(tare_runtime PRIVATE io/descriptors.c io/files.c io/posix.c io/streams.c memory/allocators.c memory/heap.c)
if(TARE_OMPT_HEADER)
    # A copy, because the headers beside it are Clang's own.
    configure_file(${TARE_OMPT_HEADER} ompt/omp-tools.h COPYONLY)
    target_include_directories(tare_runtime SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/ompt)
    target_sources(tare_runtime PRIVATE openmp/constructs.c openmp/locks.c openmp/ompt.c openmp/other_tool.c
                                        openmp/tasks.c openmp/teams.c)
    get_filename_component(folder ${TARE_OMPT_HEADER} DIRECTORY)
    configure_file(${folder}/ompt-multiplex.h ompt/ompt-multiplex.h COPYONLY)
    add_library(tare_two_tools MODULE openmp/two_tools.c)
    target_include_directories(tare_two_tools SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/ompt)
    target_link_libraries(tare_two_tools PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(tare_two_tools PROPERTIES PREFIX "" OUTPUT_NAME tare-two-tools)
endif()
target_compile_definitions(tare_runtime PRIVATE TARE_MPI_LIBRARY="${TARE_MPI_LIBRARY}"
                                                TARE_SHMEM_LIBRARY="${TARE_SHMEM_LIBRARY}")

# The runtime has no SONAME, so a module must name it by its file, and find it beside itself.
function(tare_link_runtime target)
    add_dependencies(${target} tare_runtime)
    target_link_directories(${target} PRIVATE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    target_link_libraries(${target} PRIVATE -ltare-runtime)
    target_link_options(${target} PRIVATE LINKER:-z,lazy) # a library may lack functions that its header declares
    target_include_directories(${target} SYSTEM PRIVATE ${OTF2_INCLUDE_DIRS})
    set_target_properties(${target} PROPERTIES BUILD_RPATH_USE_ORIGIN ON BUILD_RPATH $ORIGIN INSTALL_RPATH $ORIGIN)
endfunction()

add_executable(tare_generate wrap/generate.c)
target_link_libraries(tare_generate PRIVATE PkgConfig::GLIB)

# Makes `output` from the functions in `header` whose names start with `prefix`.
function(tare_generate_wrappers output prefix header description include_directories)
    list(TRANSFORM include_directories PREPEND -I)
    add_custom_command(OUTPUT ${output}
                       COMMAND ${CMAKE_C_COMPILER} -E -P -DOMPI_OMIT_MPI1_COMPAT_DECLS=0 ${include_directories}
                               -include ${header} -x c /dev/null -o ${output}.i
                       COMMAND tare_generate ${prefix} ${output}.i ${CMAKE_CURRENT_SOURCE_DIR}/${description} ${output}
                       DEPENDS tare_generate ${description})
    set_source_files_properties(${output} PROPERTIES COMPILE_OPTIONS "-Wno-deprecated-declarations;-Wno-address")
endfunction()

add_subdirectory(gcc)
add_subdirectory(gasp)
if(MPI_C_FOUND)
    add_subdirectory(mpi)
endif()
if(TARE_SHMEM_LIBRARY)
    add_subdirectory(shmem)
endif()
target_compile_definitions(tare_runtime PRIVATE TARE_CUDA_DRIVER="${TARE_CUDA_DRIVER}")
if(TARE_CUDA_DRIVER)
    add_subdirectory(cuda)
endif()
