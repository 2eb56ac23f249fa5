# Writes OUTPUT, which defines etlens::FUNCTION() of HEADER: the text of each file in FOLDER, by its
# name. Run with `cmake -P`.

file(GLOB names LIST_DIRECTORIES false RELATIVE ${FOLDER} ${FOLDER}/*)
set(entries "")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} content)
  string(APPEND entries "      {\"${name}\", R\"embedded(${content})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include <etlens/${HEADER}>

const std::map<std::string_view, std::string_view>& etlens::${FUNCTION}() {
  static const std::map<std::string_view, std::string_view> kFiles = {
${entries}  };
  return kFiles;
}
")
