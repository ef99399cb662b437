# Stops with a message if a tool is too old. Sets NODE and NPM.
set(toolchain_advice "deploy/install-toolchain.sh installs GCC 16, CMake 4.4 and Node.js 26.")

# Clang builds only the fuzz targets, which need its libFuzzer.
if(NOT TRACEDECK_FUZZ AND (NOT CMAKE_C_COMPILER_ID STREQUAL GNU OR CMAKE_C_COMPILER_VERSION VERSION_LESS 16))
  message(FATAL_ERROR "tracedeck needs GCC 16 or later, but ${CMAKE_C_COMPILER} is "
                      "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}. Set CC to a newer "
                      "compiler and run cmake --fresh. ${toolchain_advice}")
endif()

find_program(NODE node)
find_program(NPM npm)
set(node_version "none")
if(NODE AND NPM)
  execute_process(COMMAND "${NODE}" --print process.versions.node
                  OUTPUT_VARIABLE node_version OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(node_version VERSION_LESS 26)
  message(FATAL_ERROR "tracedeck needs Node.js 26 or later with npm, but found ${node_version}. "
                      "${toolchain_advice}")
endif()
