# What programs build against: the headers, with the writer that is generated from src/scopelog.
set(GPUWHY_WRITER ${PROJECT_BINARY_DIR}/include/gpuwhy/writer.h)
file(GLOB scopelog_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/scopelog/*)
add_custom_command(
  OUTPUT ${GPUWHY_WRITER}
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/src/scopelog -DOUTPUT=${GPUWHY_WRITER}
          -P ${CMAKE_CURRENT_LIST_DIR}/join_writer.cmake
  DEPENDS ${scopelog_files} ${CMAKE_CURRENT_LIST_DIR}/join_writer.cmake
  VERBATIM)
add_custom_target(gpuwhy_writer ALL DEPENDS ${GPUWHY_WRITER})

add_library(gpuwhy_client INTERFACE)
add_library(gpuwhy::gpuwhy ALIAS gpuwhy_client)
add_dependencies(gpuwhy_client gpuwhy_writer)
set_target_properties(gpuwhy_client PROPERTIES EXPORT_NAME gpuwhy)
target_include_directories(gpuwhy_client INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)

# The target property that keeps this machine's path out of a program.
set(names_library "$<NOT:$<BOOL:$<TARGET_PROPERTY:GPUWHY_NO_LIBRARY_PATH>>>")
if(NOT WIN32)
  # By name, since FindThreads fails in a project that has only CUDA enabled.
  target_link_libraries(gpuwhy_client INTERFACE pthread ${CMAKE_DL_LIBS})
  add_dependencies(gpuwhy_client gpuwhy_runtime)
  target_compile_definitions(gpuwhy_client INTERFACE
    "$<BUILD_INTERFACE:$<${names_library}:GPUWHY_LIBRARY_PATH=\"$<TARGET_SONAME_FILE:gpuwhy_runtime>\">>")
endif()

add_library(gpuwhy_gpufl INTERFACE)
add_library(gpufl::gpufl ALIAS gpuwhy_gpufl)
set_target_properties(gpuwhy_gpufl PROPERTIES EXPORT_NAME gpufl)
target_link_libraries(gpuwhy_gpufl INTERFACE gpuwhy_client)
target_include_directories(gpuwhy_gpufl INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/gpuwhy/compat>)
# A feature of a language that the program's project has not enabled is an error.
target_compile_features(gpuwhy_gpufl INTERFACE
  $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17> $<$<BOOL:$<CUDA_COMPILER_ID>>:cuda_std_17>)
