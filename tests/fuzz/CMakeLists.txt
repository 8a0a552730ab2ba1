file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
add_custom_target(fuzzers)

foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE -Wno-missing-prototypes)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE ffdl-kube ffdl-job ffdl-store ffdl-metrics ffdl-import ffdl-sweep
                                        ffdl-checkpoint kubectl-ffdl-parts)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(fuzzers ${name})
endforeach()
