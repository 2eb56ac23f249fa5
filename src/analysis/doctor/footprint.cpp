// What a program takes of a device: its weights, its RAM, and the code that it needs.
#include <set>

#include <etlens/analysis/doctor/examinations.h>
#include <etlens/analysis/size/stored_data.h>
#include <etlens/formats/xnnpack/xnnpack_reader.h>
#include <etlens/ops/stock_runtime.h>
#include <etlens/program/lifetimes.h>
#include <etlens/program/operands.h>

namespace etlens::doctoring {
namespace {

// At the first node that has the weight among its arguments.
Advice at_reader_of(Advice advice, const Overview& overview, const std::string& weight) {
  const auto names_it = [&](const auto& argument) {
    return argument.second.starts_with(weight + ":");
  };
  for (const MethodOverview& method : overview.methods) {
    for (size_t i = 0; i < method.nodes.size(); ++i) {
      const auto& arguments = method.nodes[i].arguments;
      if (std::any_of(arguments.begin(), arguments.end(), names_it))
        return at_node(advice, method, i);
    }
  }
  return advice;
}

std::string and_others(size_t count) {
  return count > 1
             ? format(" So {} {}.", count == 2 ? "is" : "are", counted(count - 1, "other weight"))
             : "";
}

// A copy's place is a method's name, and then in brackets its backend, if it has one.
std::string remedy_for_copies(const DuplicateWeight& weight) {
  const size_t delegated =
      std::count_if(weight.places.begin(), weight.places.end(),
                    [](const std::string& place) { return place.ends_with(')'); });
  if (delegated == 0) return "Tie them in the model, so that the export has one tensor for all.";
  if (delegated == weight.places.size()) {
    return "Each delegate call or method has a copy. Export the methods together with ExecuTorch "
           "0.7 or "
           "later, where XNNPACK shares equal weights, or have one call read it.";
  }
  return "A delegate keeps its own copy of a weight. Write the other operators that read it so "
         "that the "
         "delegate takes them too, or quantize their copy.";
}

void add_arenas(const Patient& patient, Requirements& needs) {
  uint64_t arenas = 0;
  uint64_t state = 0;
  std::map<uint32_t, uint64_t> shared_arenas;
  for (const MethodOverview& each : patient.overview.methods) {
    const Method* method = patient.build.program->find_method(each.name);
    if (method == nullptr) continue;
    for (uint32_t id = 1; id < method->arena_sizes.size(); ++id) {
      if (patient.shared.arenas.contains(id)) {
        shared_arenas[id] = std::max(shared_arenas[id], method->arena_sizes[id]);
      } else {
        arenas += method->arena_sizes[id];
      }
    }
    for (const ValueId id : accesses_of(*method).state) {
      const TensorSpec& tensor = *method->tensor(id);
      if (!tensor.placement || !patient.shared.arenas.contains(tensor.placement->arena))
        state += tensor.nbytes();
    }
  }
  state = std::min(state, arenas);
  needs.ram = {{"activations, inputs and outputs", arenas - state}, {"state", state}};
  for (const auto& [id, bytes] : shared_arenas) {
    needs.ram.push_back(
        {format("state that the methods share, in one zeroed arena {}", id), bytes});
  }
}

// A delegate reads its weights from the file, and then packs a copy of them.
void add_weights(const Sizes& sizes, Requirements& needs) {
  needs.constant_bytes = sizes.missing_bytes;
  uint64_t packed = 0;
  for (const SizePart& part : sizes.parts) {
    const bool is_weight = !part.tensor.empty();
    if (is_weight || part.kind.starts_with(kDelegateBlobsKind)) needs.constant_bytes += part.bytes;
    if (is_weight && part.is_in_delegate) packed += part.bytes;
  }
  needs.ram.push_back({"the delegates' packed weights, at least", packed});
}

}  // namespace

void examine_weights(const Patient& patient, Findings& findings) {
  if (!patient.overview.sizes) return;
  const Sizes& sizes = *patient.overview.sizes;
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
        patient.overview, largest.name));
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
       .remedy = "Have the quantizer cover those layers. It passes over embeddings unless it is "
                 "told: use torchao's IntxWeightOnlyConfig for them. The saving is for int8 from "
                 "float32.",
       .bytes = bytes - bytes / 4},
      patient.overview, largest.name));
}

Requirements requirements_of(const Patient& patient, Findings& findings) {
  std::set<std::string> operators;
  std::set<std::string> backends;
  for (const Method& method : patient.build.program->methods) {
    for (const OperatorName& op : method.operators) {
      if (!is_prim_op(op)) operators.insert(op.full());  // Those are in every build.
    }
    for (const Delegate& delegate : method.delegates) backends.insert(delegate.backend);
  }
  Requirements needs{.operators = {operators.begin(), operators.end()},
                     .backends = {backends.begin(), backends.end()}};
  add_arenas(patient, needs);
  if (patient.overview.sizes) add_weights(*patient.overview.sizes, needs);
  std::erase_if(needs.ram, [](const Requirements::Memory& part) { return part.bytes == 0; });

  std::erase_if(operators, is_in_stock_runtime);
  backends.erase(std::string(kXnnpackBackend));
  operators.merge(backends);
  if (operators.empty()) return needs;
  findings.push_back({.concern = Advice::Concern::Setup,
                      .kind = "needs_linking",
                      .title = "The program needs code that a stock build lacks",
                      .evidence = format("It will not load without {}.", join(operators)),
                      .remedy =
                          "Link the library that registers each, as a whole archive, or the linker "
                          "drops it."});
  return needs;
}

}  // namespace etlens::doctoring
