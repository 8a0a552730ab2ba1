# Unoptimized, these few files would take a quarter of the time of the simulations.
if(FFDL_SANITIZE)
  target_compile_options(${library} PRIVATE -O2)
endif()
