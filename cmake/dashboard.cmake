# Bundles web/ into DASHBOARD_DIR. DASHBOARD_FILES lists what the executable embeds.
set(DASHBOARD_DIR "${PROJECT_BINARY_DIR}/dashboard")
set(DASHBOARD_FILES index.html favicon.svg app.js app.css)
list(TRANSFORM DASHBOARD_FILES PREPEND "${DASHBOARD_DIR}/")

set(web_dir "${PROJECT_SOURCE_DIR}/web")
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS "${web_dir}/src/*")

# A byproduct in the source tree would be shared, and cleaned, by every build directory. So the
# script itself sees whether the packages need installing.
add_custom_command(
  OUTPUT ${DASHBOARD_FILES}
  COMMAND "${NPM}" run --silent bundle -- "${DASHBOARD_DIR}"
  DEPENDS ${web_sources} "${web_dir}/bundle.js" "${web_dir}/package-lock.json"
          "${web_dir}/tsconfig.json"
  WORKING_DIRECTORY "${web_dir}"
  COMMENT "Bundling the dashboard"
  VERBATIM)
add_custom_target(dashboard DEPENDS ${DASHBOARD_FILES})
