tare_generate_wrappers(mpi_wrappers.c PMPI_ mpi.h calls.def "${MPI_C_INCLUDE_DIRS}")
add_library(tare_mpi SHARED clocks.c collectives.c communicators.c files.c handles.c job.c lifetime.c messages.c
                            presence.c requests.c windows.c ../wrap/call.c ../wrap/polls.c mpi_wrappers.c)
target_compile_definitions(tare_mpi PRIVATE TARE_MPI_LIBRARY="${TARE_MPI_LIBRARY}" OMPI_OMIT_MPI1_COMPAT_DECLS=0)
tare_link_runtime(tare_mpi)
target_link_libraries(tare_mpi PRIVATE MPI::MPI_C)
set_target_properties(tare_mpi PROPERTIES PREFIX "" OUTPUT_NAME tare-mpi)

add_library(tare_parallel MODULE parallel.c)
target_link_libraries(tare_parallel PRIVATE tare_trace PkgConfig::OTF2 MPI::MPI_C)
set_target_properties(tare_parallel PROPERTIES PREFIX "" OUTPUT_NAME tare-parallel)
