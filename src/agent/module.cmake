target_sources(${library} PRIVATE ${PROJECT_SOURCE_DIR}/src/protocol/sockets.c
                                  ${PROJECT_SOURCE_DIR}/src/protocol/sharing.c)
