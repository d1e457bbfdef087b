# Builds the report's and the dashboard's files into the program, as WEB_SOURCE. tools/npm_packages.sh fetches uPlot.
set(GPUWHY_UPLOT ${PROJECT_BINARY_DIR}/npm-build/node_modules/uplot CACHE PATH "uPlot's package")

set(web_files ${PROJECT_SOURCE_DIR}/web/report.css ${PROJECT_SOURCE_DIR}/web/report.js
              ${PROJECT_SOURCE_DIR}/web/dashboard.css ${PROJECT_SOURCE_DIR}/web/dashboard.js
              ${PROJECT_SOURCE_DIR}/web/charts.js ${PROJECT_SOURCE_DIR}/web/zoom.js
              ${GPUWHY_UPLOT}/dist/uPlot.min.css ${GPUWHY_UPLOT}/dist/uPlot.iife.min.js
              ${GPUWHY_UPLOT}/LICENSE)
file(GLOB present_web_files CONFIGURE_DEPENDS ${web_files})

set(WEB_SOURCE ${PROJECT_BINARY_DIR}/web_assets.c)
add_custom_command(
  OUTPUT ${WEB_SOURCE}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${web_files}" -DOUTPUT=${WEB_SOURCE}
          -P ${CMAKE_CURRENT_LIST_DIR}/embed_text.cmake
  DEPENDS ${present_web_files} ${CMAKE_CURRENT_LIST_DIR}/embed_text.cmake
  VERBATIM)
