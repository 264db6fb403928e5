add_library(tare_cuda MODULE activities.c api.c launches.c queues.c ../wrap/polls.c)
tare_link_runtime(tare_cuda)
target_include_directories(tare_cuda SYSTEM PRIVATE ${TARE_CUPTI_HEADERS} ${TARE_CUDA_HEADERS})
target_link_libraries(tare_cuda PRIVATE ${TARE_CUPTI_LIBRARY} Threads::Threads stdc++) # the last to demangle
set_target_properties(tare_cuda PROPERTIES PREFIX "" OUTPUT_NAME tare-cuda)
