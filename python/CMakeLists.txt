# The package under build/python, for the tests and benchmarks. pip uses backend/ instead.
set(python $ENV{PYTHON})
if(NOT python)
  set(python /usr/bin/python3)
endif()
execute_process(COMMAND ${python} -c "import sysconfig; print(sysconfig.get_paths()['include'])"
                OUTPUT_VARIABLE python_headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS "${python_headers}/Python.h")
  message(STATUS "The Python package is left out: ${python} has no headers")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/gpuwhy)
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(gpuwhy_python MODULE ${sources})
set_target_properties(gpuwhy_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} C_VISIBILITY_PRESET hidden)
target_compile_definitions(gpuwhy_python PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}")
target_include_directories(gpuwhy_python SYSTEM PRIVATE ${python_headers})
target_link_libraries(gpuwhy_python PRIVATE gpuwhy_scopelog)
add_dependencies(gpuwhy_python gpuwhy_runtime)

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/gpuwhy gpuwhy/*.py* gpuwhy/py.typed)
foreach(name ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gpuwhy/${name} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/libgpuwhy.so.1 ${package}/libgpuwhy.so.1 SYMBOLIC)
