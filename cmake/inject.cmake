# The libraries that `gpuwhy run` has a program load. They need only libc, and so have no sanitizers.
include(GNUInstallDirs)
include(CheckCSourceCompiles)

if(NOT GPUWHY_INJECT_DIR)
  set(GPUWHY_INJECT_DIR ${CMAKE_INSTALL_LIBDIR}/gpuwhy)
endif()

# install_injected(FOLDER TARGETS|FILES WHAT), where the folder is below that of the libraries.
function(install_injected folder)
  if(GPUWHY_INSTALL)
    install(${ARGN} DESTINATION ${GPUWHY_INJECT_DIR}${folder})
  endif()
  if(is_wheel)
    install(${ARGN} DESTINATION ${SKBUILD_DATA_DIR}/${GPUWHY_INJECT_DIR}${folder} ${in_wheel})
  endif()
endfunction()

# inject_library(NAME PATTERN...), for the files of src/inject whose names start so.
function(inject_library name)
  list(TRANSFORM ARGN REPLACE ".+" "src/inject/\\0*.c" OUTPUT_VARIABLE patterns)
  string(REGEX MATCH kernel_names times_kernels "${ARGN}")
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(inject_${name} MODULE ${sources} src/inject/timeline.c)
  target_compile_definitions(inject_${name} PRIVATE
    GPUWHY_IMPL_SIZES="inject/registry_sizes.h" INJECTED_NAME="${name}"
    INJECTED_TIMES_KERNELS=$<BOOL:${times_kernels}> INJECTED_TOTALS_SCOPES=$<STREQUAL:${name},nvtx>)
  set_target_properties(inject_${name} PROPERTIES
    OUTPUT_NAME gpuwhy-${name} LIBRARY_OUTPUT_DIRECTORY inject C_VISIBILITY_PRESET hidden)
  target_include_directories(inject_${name} PRIVATE src include)
  target_compile_options(inject_${name} PRIVATE -fno-sanitize=all)
  # A runtime may close it while its callbacks are still due.
  target_link_options(inject_${name} PRIVATE -fno-sanitize=all LINKER:-z,nodelete)
  target_link_libraries(inject_${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(gpuwhy inject_${name})
  install_injected("" TARGETS inject_${name})
endfunction()

function(vulkan_layer name bits)
  set(manifest ${PROJECT_BINARY_DIR}/inject/vulkan/implicit_layer.d/gpuwhy-${name}.json)
  inject_library(${name} vulkan)
  configure_file(cmake/vulkan_layer.json.in ${manifest} @ONLY)
  install_injected(/vulkan/implicit_layer.d FILES ${manifest})
endfunction()

inject_library(cuda cuda device_ kernel_names loaded_)
inject_library(hip hip device_probes)
inject_library(nvtx nvtx)
inject_library(opencl opencl device_time kernel_names)
math(EXPR bits "8 * ${CMAKE_SIZEOF_VOID_P}")
vulkan_layer(vulkan ${bits})

# Many games are 32-bit. Debian keeps the kernel's headers for both with those for 64 bits.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND bits EQUAL 64)
  set(narrow -m32 -idirafter /usr/include/x86_64-linux-gnu)
  if(GPUWHY_32_BIT_FLAGS)
    set(narrow -m32 ${GPUWHY_32_BIT_FLAGS})
  endif()
  string(JOIN " " CMAKE_REQUIRED_FLAGS ${narrow})
  if(NOT GPUWHY_BUILDS_32_BIT)
    unset(GPUWHY_BUILDS_32_BIT CACHE)
  endif()
  check_c_source_compiles("#include <errno.h>\nint main(void) { return errno; }" GPUWHY_BUILDS_32_BIT)
  unset(CMAKE_REQUIRED_FLAGS)
endif()
if(GPUWHY_BUILDS_32_BIT)
  vulkan_layer(vulkan32 32)
  # With SSE2 and the Pentium's instructions, 64-bit atomics need no library.
  target_compile_options(inject_vulkan32 PRIVATE ${narrow} -march=pentium4)
  target_link_options(inject_vulkan32 PRIVATE ${narrow})
  set_target_properties(inject_vulkan32 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()

get_filename_component(folder ${GPUWHY_INJECT_DIR} ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH folder ${CMAKE_INSTALL_FULL_BINDIR} ${folder})
target_compile_definitions(gpuwhy_cli PRIVATE GPUWHY_INJECT_FOLDER="${folder}")
