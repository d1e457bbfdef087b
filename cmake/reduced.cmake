# The program without what needs Linux: the only one on macOS, and on Linux one to test.
if(GPUWHY_CLIENT_ONLY)
  message(FATAL_ERROR "gpuwhy's scopes need Linux or Windows")
endif()

set(linux_only_sources
  "scopelog/(reader|writer|system_[a-z]*)"
  "sources/(app|host|kernel|python|stacks)/.*"
  "sources/gpu/drm/(descriptor_sweep|render_node)"
  "recording/write/scope_log_file"
  "cli/(launch/.*|perf/.*|linux_only|record/freeze_files)"
  "cli/commands/(freeze|now|run|stacks)")

# reduce_sources(LIST PATTERN...) takes those out of the list, and adds what stands in for them:
# the files in unsupported/ beside each pattern.
function(reduce_sources list)
  list(JOIN linux_only_sources "|" names)
  list(FILTER ${list} EXCLUDE REGEX "/src/(${names})\\.c$")
  list(TRANSFORM ARGN REPLACE "/[^/]+$" "/unsupported/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB stand_ins CONFIGURE_DEPENDS ${patterns})
  set(${list} ${${list}} ${stand_ins} PARENT_SCOPE)
endfunction()

# Homebrew keeps its ncurses out of the usual folders, and the system has no libncursesw.
if(APPLE AND NOT CMAKE_CROSSCOMPILING)
  execute_process(COMMAND brew --prefix OUTPUT_VARIABLE homebrew OUTPUT_STRIP_TRAILING_WHITESPACE
                  ERROR_QUIET)
  if(homebrew)
    list(APPEND CMAKE_PREFIX_PATH ${homebrew}/opt/ncurses ${homebrew})
  endif()
endif()
