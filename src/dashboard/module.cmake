# The page is a library of its own, so that npm is needed only by what links the dashboard's server.
if(NOT FFDL_FUZZ)
  set(web ${CMAKE_CURRENT_LIST_DIR}/web)
  set(work ${PROJECT_BINARY_DIR}/dashboard)
  set(bundle ${work}/page/index.html ${work}/page/main.js ${work}/page/main.css ${work}/page/icon.svg)
  file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/*)
  add_custom_command(OUTPUT ${bundle} COMMAND ${web}/tool bundle ${work} DEPENDS ${web_sources}
                     COMMENT "Bundling the dashboard's page" VERBATIM)
  add_library(ffdl-dashboard-page STATIC ${web}/embed.c)
  set_source_files_properties(${web}/embed.c PROPERTIES OBJECT_DEPENDS "${bundle}")
  target_include_directories(ffdl-dashboard-page PRIVATE include)
  target_compile_definitions(ffdl-dashboard-page PRIVATE PAGE_FOLDER="${work}/page")
  target_link_libraries(${library} PRIVATE ffdl-dashboard-page)
endif()
