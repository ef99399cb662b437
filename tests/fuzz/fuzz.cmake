# Each fuzz_*.c is one libFuzzer target. Its test runs it once on each seed. docs/contributing.md has
# the commands for fuzzing.
target_compile_options(tracedeck_core PRIVATE -fsanitize=fuzzer-no-link)
add_custom_target(fuzz_targets)
file(GLOB fuzzers CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/fuzz_*.c")
file(GLOB seeds LIST_DIRECTORIES true "${CMAKE_CURRENT_LIST_DIR}/seeds/*")
list(APPEND seeds data/cases data/rocprof data/vacc data/execution_trace)
foreach(source IN LISTS fuzzers)
  get_filename_component(fuzzer "${source}" NAME_WE)
  add_executable(${fuzzer} "${source}" unit/import_support.c)
  target_link_libraries(${fuzzer} PRIVATE tracedeck_core)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzz_targets ${fuzzer})
  add_test(NAME ${fuzzer} COMMAND ${fuzzer} -runs=0 "-artifact_prefix=${CMAKE_CURRENT_BINARY_DIR}/" ${seeds}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
