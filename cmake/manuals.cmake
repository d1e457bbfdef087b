# The man pages and completions, which a program writes from the command table; and the docs.
include(GNUInstallDirs)

file(STRINGS docs/gpuwhy.1 date REGEX "^\\.Dd " LIMIT_COUNT 1)
string(SUBSTRING "${date}" 4 -1 date)
file(GLOB sources CONFIGURE_DEPENDS tools/reference/*.c)
add_executable(command_reference ${sources})
target_compile_definitions(command_reference PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}"
                           GPUWHY_MANUAL_DATE="${date}")
target_link_libraries(command_reference PRIVATE gpuwhy_cli)

set(folder ${PROJECT_BINARY_DIR}/reference)
file(MAKE_DIRECTORY ${folder})
# A sanitized program may not start under the build's address randomisation.
if(NOT GPUWHY_SANITIZE AND (CMAKE_CROSSCOMPILING_EMULATOR OR NOT CMAKE_CROSSCOMPILING))
  add_custom_command(OUTPUT ${folder}/gpuwhy.bash COMMAND command_reference ${folder}
                     DEPENDS command_reference VERBATIM)
  add_custom_target(reference ALL DEPENDS ${folder}/gpuwhy.bash)
endif()

# install_manuals(DATA MAN LICENCES [OPTION OF install]...), into those folders.
function(install_manuals data man licences)
  install(FILES docs/gpuwhy.1 DESTINATION ${man}/man1 ${ARGN})
  install(DIRECTORY ${folder}/ DESTINATION ${man}/man1 ${ARGN} FILES_MATCHING PATTERN *.1)
  install(FILES ${folder}/gpuwhy.bash RENAME gpuwhy DESTINATION ${data}/bash-completion/completions OPTIONAL ${ARGN})
  install(FILES ${folder}/_gpuwhy DESTINATION ${data}/zsh/site-functions OPTIONAL ${ARGN})
  install(FILES ${folder}/gpuwhy.fish DESTINATION ${data}/fish/vendor_completions.d OPTIONAL ${ARGN})
  install(FILES ${GPUWHY_UPLOT}/LICENSE RENAME LICENSE.uPlot DESTINATION ${licences} OPTIONAL ${ARGN})
  if(GPUWHY_BUNDLED_LICENCES)
    install(DIRECTORY ${GPUWHY_BUNDLED_LICENCES}/ DESTINATION ${licences}/bundled ${ARGN})
  endif()
endfunction()

if(GPUWHY_INSTALL)
  install_manuals(${CMAKE_INSTALL_DATADIR} ${CMAKE_INSTALL_MANDIR} ${CMAKE_INSTALL_DOCDIR})
  install(FILES README.md CONTRIBUTING.md LICENSE TYPE DOC)
  install(DIRECTORY docs deploy examples TYPE DOC PATTERN gpuwhy.1 EXCLUDE PATTERN __pycache__ EXCLUDE)
endif()
if(is_wheel)
  install_manuals(${SKBUILD_DATA_DIR}/share ${SKBUILD_DATA_DIR}/share/man ${wheel_licences} ${in_wheel})
endif()
