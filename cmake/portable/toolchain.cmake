# For tools/wheel.sh. tools/portable_root.sh fills the folder that GPUWHY_CROSS names.
set(root $ENV{GPUWHY_CROSS}/root)
file(STRINGS ${root}/machine machine)

set(CMAKE_C_COMPILER ${machine}-linux-gnu-gcc)
set(CMAKE_SYSROOT ${root})
set(GPUWHY_BUNDLED_LICENCES ${root}/licences)
# A library would otherwise link with a function that this glibc lacks, and fail to load.
set(CMAKE_C_FLAGS_INIT -Werror=implicit-function-declaration)
# Debian's gcc looks in its own glibc's folders first, whatever the sysroot.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-B${root}/usr/lib64 -L${root}/usr/lib64")
set(CMAKE_SHARED_LINKER_FLAGS_INIT -L${root}/usr/lib64)
set(CMAKE_MODULE_LINKER_FLAGS_INIT -L${root}/usr/lib64)

if(NOT machine STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${machine})
  string(APPEND CMAKE_C_FLAGS_INIT " -isystem ${root}/usr/include")
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${machine} -L ${root})
endif()
if(EXISTS ${root}/32)
  set(GPUWHY_BUILDS_32_BIT ON)
  set(GPUWHY_32_BIT_FLAGS --sysroot=${root}/32 -L${root}/32/usr/lib32 -idirafter${root}/usr/include)
endif()

set(CMAKE_LIBRARY_PATH /usr/lib64)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
