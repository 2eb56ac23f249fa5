#include <etlens/analysis/inspect/method_attribution.h>
#include <etlens/core/error.h>

namespace etlens {

MethodAttribution attribute_method(const Program& program, const Method& method,
                                   const Record* record) {
  MethodFinder finder(&program, record);
  MethodAttribution result{.graph = finder.graph_of(method.name)};
  const auto refuse = [&](std::string_view difference) {
    throw Error(
        format("this record does not belong to the program {}: {}", program.file_name, difference),
        "Pass the record from the same export, or leave it out", record->file_name());
  };
  if (result.graph) {
    const Fit fit = fit_to_graph(outline_of(method), *result.graph);
    if (!fit.holds()) refuse(fit.difference);
  } else if (record != nullptr &&
             std::none_of(program.methods.begin(), program.methods.end(), [&](const Method& other) {
               return record->find_method(other.name) != nullptr;
             })) {
    refuse("they share no method");
  }
  const Attributor attributor({method.name, &method, result.graph}, {});
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    result.instructions.push_back(attributor.of_instruction(index));
  }
  return result;
}

}  // namespace etlens
