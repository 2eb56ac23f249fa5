// Weights that waste space, or that are not numbers.
#include <etlens/analysis/diff/weight_changes.h>
#include <etlens/analysis/doctor/checks.h>
#include <etlens/delegates/registry.h>

namespace etlens::doctoring {
namespace {

// At the first node that has the weight among its arguments.
Advice at_reader_of(Advice advice, const ModelOverview& overview, const std::string& weight) {
  const auto names_it = [&](const auto& argument) {
    return argument.second.starts_with(weight + ":");
  };
  for (const MethodOverview& method : overview.methods) {
    for (size_t i = 0; i < method.nodes.size(); ++i) {
      const auto& arguments = method.nodes[i].arguments;
      if (std::ranges::any_of(arguments, names_it)) return at_node(advice, method, i);
    }
  }
  return advice;
}

std::string and_others(size_t count) {
  return count > 1
             ? format(" So {} {}.", count == 2 ? "is" : "are", counted(count - 1, "other weight"))
             : "";
}

std::string remedy_for_copies(const DuplicateWeight& weight) {
  if (weight.backends.empty())
    return "Tie them in the model, so that the export has one tensor for all.";
  if (weight.backends.size() == weight.places.size()) {
    return "Each delegate call or method has a copy. " +
           format_of(weight.backends.front()).remedy_for_copied_weights();
  }
  return "A delegate keeps its own copy of a weight. Write the other operators that read it so "
         "that the delegate takes them too, or quantize their copy.";
}

std::string remedy_for_float_weights(const Program& program) {
  for (const Method& method : program.methods) {
    for (const Delegate& delegate : method.delegates) {
      const DelegateFacts& backend = format_of(delegate.backend).facts;
      if (!backend.quantization_advice.empty()) return std::string(backend.quantization_advice);
      if (backend.target_name.empty())
        return "Give those layers a configuration in the quantizer too.";
    }
  }
  return format(
      "Give the float export to {}, with `--quantize auto --calibrate DIR`. That covers embeddings "
      "too, and leaves a layer in float only if accuracy needs it.",
      compile_command(recommended_format()));
}

}  // namespace

void check_weights(const Context& context, Findings& findings) {
  if (!context.overview.sizes) return;
  const Sizes& sizes = *context.overview.sizes;
  // A few equal scalars or biases are not worth a finding.
  constexpr uint64_t kNotablePart = 100;
  if (!sizes.duplicates.empty() && sizes.duplicate_bytes() * kNotablePart >= sizes.file_bytes) {
    const DuplicateWeight& largest = sizes.duplicates.front();
    findings.push_back(at_reader_of(
        {.concern = Advice::Concern::Space,
         .kind = "duplicate_weights",
         .title = "Weights are stored more than once",
         .evidence = format("{} ({}) is stored for {}.{}", largest.name, byte_size(largest.bytes),
                            join(largest.places, " and for "), and_others(sizes.duplicates.size())),
         .remedy = remedy_for_copies(largest),
         .bytes = sizes.duplicate_bytes()},
        context.overview, largest.name));
  }
  if (sizes.float_weights.empty()) return;
  uint64_t bytes = 0;
  for (const FloatWeight& weight : sizes.float_weights) bytes += weight.bytes;
  const FloatWeight& largest = sizes.float_weights.front();
  findings.push_back(at_reader_of(
      {.concern = Advice::Concern::Space,
       .kind = "unquantized_weights",
       .title = "A quantized model has weights in float",
       .evidence =
           format("{} is {}, and takes {}.{} That is {} of the program.", largest.name,
                  largest.type, byte_size(largest.bytes), and_others(sizes.float_weights.size()),
                  percent_text(static_cast<double>(bytes) / static_cast<double>(sizes.file_bytes))),
       .remedy = remedy_for_float_weights(*context.build.program) +
                 " The saving is for int8 from float32.",
       .bytes = bytes - bytes / 4},
      context.overview, largest.name));
}

void check_weight_values(const Context& context, const Model* exported, Findings& findings) {
  const Build& build = context.build;
  // The sizes are known if there is a program whose weights can be found.
  const std::vector<BuildWeight> weights =
      context.overview.sizes
          ? weights_in(stored_data_of(build.program, build.weights, build.record), "")
          : graph_weights(build.record, exported, "");
  std::vector<std::pair<const BuildWeight*, NonFiniteCounts>> broken;
  for (const BuildWeight& weight : weights) {
    const NonFiniteCounts counts = count_non_finite(weight.values);
    // A mask or a bound is meant to hold infinities.
    if (counts.nan > 0 ||
        (counts.inf > 0 && weight.name.tensor.find("weight") != std::string::npos)) {
      broken.emplace_back(&weight, counts);
    }
  }
  if (broken.empty()) return;
  const auto& [first, counts] = broken.front();
  findings.push_back(at_reader_of(
      {.concern = Advice::Concern::Correctness,
       .kind = "non_finite_weights",
       .title = "Weights are NaN or infinite",
       .evidence = format(
           "{} is {} in {}.{}", first->name.tensor, counts.nan > 0 ? "NaN" : "infinite",
           counted(counts.nan > 0 ? counts.nan : counts.inf, "element"), and_others(broken.size())),
       .remedy =
           "Check the checkpoint, and any cast to float16, with torch.isfinite. Then export again.",
       .module = first->name.module.value_or("")},
      context.overview, first->name.tensor));
}

}  // namespace etlens::doctoring
