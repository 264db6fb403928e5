set(sources buffer.c calibrate.c callers.c clock.c code.c counters.c definitions.c disk.c early.c events.c exit.c fork.c
            interrupts.c labels.c lock.c map.c memory.c probe.c process.c run.c settings.c sites.c slots.c
            stack.c storage.c sums.c surroundings.c thread.c unwind.c user.c walker.c
            sample/frames.c sample/sampler.c sample/stacks.c sample/timeline.c sample/usage.c)

add_library(tare_runtime SHARED ${sources} accounts.c calls.c cheap_calls.c device.c job.c operations.c
                                summed_calls.c teams.c windows.c)
target_sources(tare_runtime PRIVATE bind/bind.c bind/loaded.c bind/memory.c bind/modules.c bind/object.c bind/queries.c)
target_link_libraries(tare_runtime PRIVATE tare_filter tare_spool Threads::Threads ${CMAKE_DL_LIBS})
# Without a SONAME a program remembers where this library is, and needs no search path.
set_target_properties(tare_runtime PROPERTIES OUTPUT_NAME tare-runtime NO_SONAME ON)
target_link_options(tare_runtime PRIVATE -static-libgcc LINKER:-z,nodelete,-z,now,-Bsymbolic-functions,--no-undefined)

add_library(tare_static STATIC ${sources})
target_link_libraries(tare_static PRIVATE tare_filter tare_spool)
target_compile_definitions(tare_static PRIVATE TARE_STATIC)
set_target_properties(tare_static PROPERTIES OUTPUT_NAME tare-static)

foreach(target tare_runtime tare_static)
    # The probes rely on their tail calls, so they are optimised in every kind of build.
    target_compile_options(${target} PRIVATE -O2 -fno-stack-protector -fasynchronous-unwind-tables)
    target_include_directories(${target} SYSTEM PRIVATE ${OTF2_INCLUDE_DIRS}) # for its constants alone
endforeach()

if(PAPI_FOUND)
    add_library(tare_papi MODULE papi.c)
    target_link_libraries(tare_papi PRIVATE PkgConfig::PAPI ${CMAKE_DL_LIBS})
    set_target_properties(tare_papi PROPERTIES PREFIX "" OUTPUT_NAME tare-papi)
endif()

# One object, because the runtime comes first on the link line, before anything has asked for it.
set(static_object ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libtare-static.o)
add_custom_command(TARGET tare_static POST_BUILD
                   COMMAND ${CMAKE_LINKER} -r --whole-archive $<TARGET_FILE:tare_static> -o ${static_object}
                   BYPRODUCTS ${static_object})
