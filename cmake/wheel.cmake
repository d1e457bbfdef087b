# What pip's build adds: the component "wheel", which an ordinary cmake --install leaves out.
set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
set(wheel_licences ${SKBUILD_METADATA_DIR}/licenses)
option(GPUWHY_GPUFL "Have the wheel answer to import gpufl too" OFF)

execute_process(COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_config_var('Py_GIL_DISABLED'))"
                OUTPUT_VARIABLE is_free_threaded OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux OR is_free_threaded STREQUAL 1)
  message(FATAL_ERROR "gpuwhy's wheel needs Linux, and a Python that is not free-threaded")
endif()

# A build with a root of its own does not take this machine's libraries.
if((GPUWHY_COMMAND_FAILED OR NOT GPUWHY_CLIENT_ONLY) AND NOT CMAKE_SYSROOT)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/packages.sh --list build
                  OUTPUT_VARIABLE missing OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(why "Run pip install again with -v to see why.")
  if(missing)
    set(why "It lacked these packages, by Debian's names: ${missing}")
  endif()
endif()

if(GPUWHY_COMMAND_FAILED)
  configure_file(cmake/package/no_command.sh.in no_command.sh @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/no_command.sh RENAME gpuwhy DESTINATION ${SKBUILD_SCRIPTS_DIR} ${in_wheel})
elseif(NOT GPUWHY_CLIENT_ONLY)
  # Without some of them the build would go on, and give less than the manual says.
  if(missing)
    message(FATAL_ERROR "The command cannot be built on this machine. ${why}")
  endif()
  execute_process(COMMAND tools/npm_packages.sh build ${PROJECT_BINARY_DIR}/npm-build
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # pip install --target drops what a wheel has for lib/.
  set(GPUWHY_INJECT_DIR libexec/gpuwhy)
endif()

install(FILES LICENSE DESTINATION ${wheel_licences} ${in_wheel})
