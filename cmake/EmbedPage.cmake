# Writes OUTPUT, which defines report_page_files() with the files in FOLDER. Run with `cmake -P`.

file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*)
set(entries "")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} content)
  string(APPEND entries "      {\"${name}\", R\"page_file(${content})page_file\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include <etlens/views/report/page_files.h>

const std::map<std::string_view, std::string_view>& etlens::report_page_files() {
  static const std::map<std::string_view, std::string_view> kFiles = {
${entries}  };
  return kFiles;
}
")
