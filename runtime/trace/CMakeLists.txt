add_library(tare_trace STATIC
            builder.c compensate.c convert.c definitions.c error.c estimate.c finish.c origin.c profile.c reader.c
            reader_events.c records.c relay.c spool.c spool_accounts.c spool_prefetch.c spool_scopes.c spool_stream.c
            team.c writer.c writer_definitions.c replay/channels.c replay/collectives.c replay/exchange.c
            replay/matching.c replay/queries.c replay/replay.c)
target_link_libraries(tare_trace PUBLIC PkgConfig::GLIB PkgConfig::JANSSON m PRIVATE tare_spool)
target_include_directories(tare_trace SYSTEM PUBLIC ${OTF2_INCLUDE_DIRS}) # its users choose how to link it
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    set_source_files_properties(relay.c PROPERTIES COMPILE_OPTIONS -mprfchw) # or it prefetches only for reading
endif()
