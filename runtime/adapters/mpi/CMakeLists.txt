tare_generate_wrappers(mpi_wrappers.c PMPI_ mpi.h calls.def "${MPI_C_INCLUDE_DIRS}")
add_library(tare_mpi SHARED clocks.c communicators.c files.c handles.c job.c lifetime.c messages.c neighbours.c
                            postings.c presence.c requests.c windows.c ../wrap/call.c ../wrap/heap.c ../wrap/polls.c mpi_wrappers.c)
target_compile_definitions(tare_mpi PRIVATE TARE_MPI_LIBRARY="${TARE_MPI_LIBRARY}" OMPI_OMIT_MPI1_COMPAT_DECLS=0)
tare_link_runtime(tare_mpi)
target_link_libraries(tare_mpi PRIVATE MPI::MPI_C m)
set_target_properties(tare_mpi PROPERTIES PREFIX "" OUTPUT_NAME tare-mpi)

add_library(tare_parallel MODULE parallel.c transport.c)
target_link_libraries(tare_parallel PRIVATE tare_trace MPI::MPI_C)
set_target_properties(tare_parallel PROPERTIES PREFIX "" OUTPUT_NAME tare-parallel)

if(NOT TARE_SANITIZE) # a sanitizer's library cannot be loaded into a running program
    add_library(tare_replay MODULE replay_heap.c replay_module.c transport.c)
    target_include_directories(tare_replay SYSTEM PRIVATE ${MPI_C_INCLUDE_DIRS})
    target_link_libraries(tare_replay PRIVATE tare_trace)
    target_link_options(tare_replay PRIVATE LINKER:--no-undefined,--gc-sections,--as-needed)
    set_target_properties(tare_replay PROPERTIES PREFIX "" OUTPUT_NAME tare-replay)
endif()
