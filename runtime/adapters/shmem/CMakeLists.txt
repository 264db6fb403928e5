tare_generate_wrappers(shmem_wrappers.c p pshmem.h calls.def "${MPI_C_INCLUDE_DIRS}")
add_library(tare_shmem MODULE collectives.c transfers.c ../wrap/call.c ../wrap/heap.c ../wrap/polls.c shmem_wrappers.c)
target_compile_definitions(tare_shmem PRIVATE TARE_SHMEM_LIBRARY="${TARE_SHMEM_LIBRARY}")
target_compile_options(tare_shmem PRIVATE -ftls-model=initial-exec) # 300 bytes of the loader's reserve
tare_link_runtime(tare_shmem)
target_link_libraries(tare_shmem PRIVATE tare_mpi ${TARE_SHMEM_FILE} MPI::MPI_C)
set_target_properties(tare_shmem PROPERTIES PREFIX "" OUTPUT_NAME tare-shmem)
