# embed_files(NAME BASE_DIR FILE...) writes NAME.c, which defines `const struct embedded_file NAME[]`
# (see core/base/embedded.h). The compiler reads the files, so generated ones may come later.
function(embed_files name base_dir)
  set(arrays "")
  set(rows "")
  set(index 0)
  foreach(file IN LISTS ARGN)
    file(RELATIVE_PATH label "${base_dir}" "${file}")
    set(symbol "file_${index}")
    string(APPEND arrays "static const unsigned char ${symbol}[] = {\n#embed \"${file}\" suffix(,)\n0};\n")
    string(APPEND rows
      "    {\"${label}\", (const char *)${symbol}, (const char *)${symbol} + sizeof(${symbol}) - 1},\n")
    math(EXPR index "${index} + 1")
  endforeach()

  set(source "${PROJECT_BINARY_DIR}/${name}.c")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT
    "#include \"core/base/embedded.h\"\n@arrays@const struct embedded_file @name@[] = {\n@rows@    {},\n};\n")
  # ccache 4.7 does not track the files of #embed, and would return a stale object. It has no
  # ccache:disable comment either, but it never caches a compilation with -save-temps.
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${ARGN}"
                                                     COMPILE_OPTIONS -save-temps=obj)
endfunction()
