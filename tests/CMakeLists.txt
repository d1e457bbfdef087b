find_library(CMOCKA cmocka REQUIRED)
# The fuzzers hold our JSON against it.
find_library(JSON_C json-c REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} gpuwhy_sources gpuwhy_recording gpuwhy_server ${CMOCKA} m)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_link_options(channels_test PRIVATE -Wl,--wrap=clock_now)
target_link_options(stack_look_test PRIVATE -Wl,--wrap=unwind)
# Under an emulator, the child that it looks at would be the emulator.
set_tests_properties(stack_look_test PROPERTIES DISABLED ${CMAKE_CROSSCOMPILING})

# Doubles and workloads are not under test, and are loaded into programs without sanitizers.
function(unsanitized target)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  target_link_libraries(${target} PRIVATE Threads::Threads)
endfunction()

foreach(name stepped_clock skewed_clock faulty_files hung_disk fatal_malloc fatal_write cuda_threads)
  add_library(${name} MODULE doubles/${name}.c)
  unsanitized(${name})
endforeach()

foreach(driver current old)
  add_library(nvml_${driver} MODULE doubles/fake_nvml.c doubles/fake_nvml_folder.c)
  unsanitized(nvml_${driver})
  target_include_directories(nvml_${driver} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(nvml_${driver} PROPERTIES
    OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY nvml_${driver})
endforeach()
target_sources(nvml_current PRIVATE doubles/fake_nvml_sensors.c)
target_compile_definitions(nvml_old PRIVATE OLD_DRIVER)

add_library(fake_drm MODULE doubles/fake_drm.c)
unsanitized(fake_drm)
target_include_directories(fake_drm PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fake_drm PRIVATE ${CMAKE_DL_LIBS})

add_library(fake_iokit MODULE doubles/fake_iokit.c)
unsanitized(fake_iokit)

add_library(fake_vulkan MODULE doubles/fake_vulkan.c)
unsanitized(fake_vulkan)
target_include_directories(fake_vulkan PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(fake_vulkan PROPERTIES
  OUTPUT_NAME vulkan SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY vulkan)

add_executable(freezer workloads/freezer.c)
unsanitized(freezer)
target_compile_options(freezer PRIVATE -O2 -fomit-frame-pointer)
target_link_libraries(freezer PRIVATE gpuwhy_probe)

file(GLOB planter_sources CONFIGURE_DEPENDS workloads/job_planter/*.c)
add_executable(job_planter ${planter_sources})
unsanitized(job_planter)
target_link_libraries(job_planter PRIVATE gpuwhy_probe)

# Tests build it themselves, with several options. Here it is compiled so that lint sees it.
add_library(native_loop OBJECT workloads/native_loop.c)

add_executable(puppet workloads/puppet.c)
unsanitized(puppet)

# These have the build's sanitizers, which then check probe.h.
add_executable(probe_cases workloads/probe_cases.c)
target_link_libraries(probe_cases PRIVATE gpuwhy_probe Threads::Threads ${CMAKE_DL_LIBS})
# With -fPIC, the header takes the paths that it takes in a library.
add_executable(probe_cases_pic workloads/probe_cases.c)
target_compile_options(probe_cases_pic PRIVATE -fPIC)
target_link_libraries(probe_cases_pic PRIVATE gpuwhy_probe Threads::Threads ${CMAKE_DL_LIBS})
add_library(probe_plugin MODULE workloads/probe_plugin.c)
target_link_libraries(probe_plugin PRIVATE gpuwhy_probe)

add_executable(scope_cases workloads/scope_cases.c)
target_link_libraries(scope_cases PRIVATE gpuwhy::gpuwhy)
add_executable(toiler workloads/toiler.c)
target_link_libraries(toiler PRIVATE gpuwhy::gpuwhy)
add_library(scope_plugin MODULE workloads/scope_plugin.c)
target_link_libraries(scope_plugin PRIVATE gpuwhy::gpuwhy)

# Tests link it themselves, where there is a loader. Here it is compiled so that lint sees it.
add_library(opencl_program OBJECT workloads/opencl_program.c)
add_library(vulkan_loader OBJECT workloads/vulkan_loader.c)

add_library(hitches MODULE workloads/hitches.c)
unsanitized(hitches)
target_link_libraries(hitches PRIVATE gpuwhy_probe ${CMAKE_DL_LIBS})

add_executable(graphsignal_layout workloads/graphsignal_layout.c)
unsanitized(graphsignal_layout)

# Compiled in every build, so that lint sees them, and linked in the one for fuzzing.
file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/*.c)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  if(GPUWHY_SANITIZE MATCHES fuzzer)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE gpuwhy_sources gpuwhy_recording gpuwhy_server ${JSON_C})
endforeach()
