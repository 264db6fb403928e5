# LLVM's symbols come from the compiler that loads the passes.
add_library(tare_passes MODULE allocations.cpp call_sites.cpp catalog.cpp compiler.cpp hide.cpp labels.cpp line_tables.cpp
                               loops.cpp lower.cpp marks.cpp merge.cpp names.cpp openmp.cpp place.cpp plugin.cpp promote.cpp
                               source_loops.cpp step_aside.cpp streams.cpp sums.cpp tail_calls.cpp twin.cpp unit.cpp
                               vectorizer.cpp)
target_include_directories(tare_passes SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(tare_passes PRIVATE -fno-exceptions $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti> -O1 -g0)
target_link_libraries(tare_passes PRIVATE tare_filter)

add_library(tare_plugin MODULE loader.c)
target_link_libraries(tare_plugin PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(tare_plugin tare_passes)

set_target_properties(tare_passes PROPERTIES PREFIX "" OUTPUT_NAME tare-passes)
set_target_properties(tare_plugin PROPERTIES PREFIX "" OUTPUT_NAME tare-plugin)
