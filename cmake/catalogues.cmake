# Compiles po/*.po and builds the results into the program, as CATALOGUES_SOURCE.
find_program(MSGFMT msgfmt REQUIRED)
file(GLOB po_files CONFIGURE_DEPENDS po/*.po)

set(mo_files)
foreach(po_file ${po_files})
  get_filename_component(language ${po_file} NAME_WE)
  set(mo_file ${PROJECT_BINARY_DIR}/${language}.mo)
  add_custom_command(
    OUTPUT ${mo_file}
    COMMAND ${MSGFMT} --check-format --endianness=little --no-hash -o ${mo_file} ${po_file}
    DEPENDS ${po_file}
    VERBATIM)
  list(APPEND mo_files ${mo_file})
endforeach()

set(CATALOGUES_SOURCE ${PROJECT_BINARY_DIR}/catalogues.c)
add_custom_command(
  OUTPUT ${CATALOGUES_SOURCE}
  COMMAND ${CMAKE_COMMAND} "-DMO_FILES=${mo_files}" -DOUTPUT=${CATALOGUES_SOURCE}
          -P ${CMAKE_CURRENT_LIST_DIR}/embed_catalogues.cmake
  DEPENDS ${mo_files} ${CMAKE_CURRENT_LIST_DIR}/embed_catalogues.cmake
  VERBATIM)
