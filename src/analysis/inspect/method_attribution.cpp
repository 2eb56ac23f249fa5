#include <etlens/analysis/inspect/attributor.h>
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
    const Fit fit = fit_to_graph(method, *result.graph);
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

Error with_origin(const InstructionError& error, const Program& program,
                  const std::optional<Attribution>& origin) {
  std::string cause = error.cause();
  if (origin && !origin->module.value_or("").empty()) cause += ", in module " + *origin->module;
  if (origin && !origin->source.file.empty()) {
    cause += format(", at {}: `{}`", origin->source.location(), origin->source.text);
  }
  return Error(cause, error.remedy())
      .completed(program.file_name,
                 origin ? "Check the inputs against what that line expects"
                        : "Check the inputs. With its ETRecord, this also gives the source line");
}

Error with_origin(const InstructionError& error, const Program& program, std::string_view method,
                  const Record* record) {
  std::optional<Attribution> origin;
  try {
    if (record != nullptr) {
      origin = attribute_method(program, program.method(method), record)
                   .instructions.at(error.instruction());
    }
  } catch (const Error& misfit) {
    // The failure matters more than a record of another export, which only goes into the remedy.
    return Error(error.cause(), error.remedy())
        .completed(
            program.file_name,
            format("Check the inputs. The ETRecord gives no source line: {}", misfit.cause()));
  }
  return with_origin(error, program, origin);
}

}  // namespace etlens
