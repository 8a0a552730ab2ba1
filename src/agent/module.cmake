target_sources(${library} PRIVATE ${PROJECT_SOURCE_DIR}/src/protocol/sockets.c
                                  ${PROJECT_SOURCE_DIR}/src/protocol/sharing.c)

# The agent carries this program. It has no libc, so it takes none of the build's flags but the target.
set(recorder ${PROJECT_BINARY_DIR}/ffdl-entrypoint)
set(recorder_source ${PROJECT_SOURCE_DIR}/src/agent/entrypoint/main.c)
if(CMAKE_C_COMPILER_TARGET)
  set(recorder_target --target=${CMAKE_C_COMPILER_TARGET} -fuse-ld=lld)
endif()
add_custom_command(
  OUTPUT ${recorder}
  COMMAND ${CMAKE_C_COMPILER} ${recorder_target} -Os -Wall -Wextra -Werror -fPIE -fno-stack-protector -nostdlib
          -static-pie -s -Wl,-e,record,-z,noseparate-code,-z,norelro -I${PROJECT_SOURCE_DIR}/include
          ${recorder_source} -o ${recorder}
  DEPENDS ${recorder_source} ${PROJECT_SOURCE_DIR}/include/ffdl/protocol/entrypoint.h)
set_source_files_properties(
  src/agent/entrypoint/entrypoint.c PROPERTIES OBJECT_DEPENDS ${recorder} COMPILE_DEFINITIONS
                                               RECORDER_FILE="${recorder}")

file(GLOB_RECURSE python_hooks CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/python/*.py)
set_source_files_properties(
  ${CMAKE_CURRENT_LIST_DIR}/command/python_hooks.c
  PROPERTIES OBJECT_DEPENDS "${python_hooks}" COMPILE_DEFINITIONS
             PYTHON_SOURCE_FOLDER="${CMAKE_CURRENT_LIST_DIR}/python")
# Never built: it gives linters and editors a compile command.
add_library(ffdl-entrypoint-source OBJECT EXCLUDE_FROM_ALL ${recorder_source})
target_include_directories(ffdl-entrypoint-source PRIVATE include)
