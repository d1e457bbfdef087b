# Joins the scope writer in SOURCE into OUTPUT, a header whose every name is private.
set(text "")
foreach(name event.h reserve.h reader.h lines.h system.h writer.h
             reader.c lines.c system_linux.c system_windows.c writer.c)
  file(READ ${SOURCE}/${name} part)
  string(REGEX REPLACE "#pragma once\n|#define GPUWHY_NO_WRITER\n|#include \"[^\n]*\n" "" part "${part}")
  string(APPEND text "\n/* ---- ${name} ---- */\n${part}")
endforeach()
string(REPLACE "scopelog_" "gpuwhy_impl_scopelog_" text "${text}")
string(REPLACE "SCOPELOG_" "GPUWHY_IMPL_SCOPELOG_" text "${text}")

# System headers cannot be included inside extern "C".
string(REGEX MATCHALL "#include <[^\n]*\n" includes "${text}")
if(includes)
  message(FATAL_ERROR "The scope writer must take ${includes} from gpuwhy/detail")
endif()
file(WRITE ${OUTPUT} "/*
 * Generated from src/scopelog: the writer of the scope logs, for programs without libgpuwhy.
 * <gpuwhy/scope.h> includes it by itself. SPDX-License-Identifier: MIT
 */
#if defined(GPUWHY_DETAIL_SESSION_H) && !defined(GPUWHY_WRITER_H)
#define GPUWHY_WRITER_H
#define GPUWHY_IMPL_SCOPELOG_API static inline
GPUWHY_IMPL_BEGIN_C
${text}
GPUWHY_IMPL_END_C
#endif
")
