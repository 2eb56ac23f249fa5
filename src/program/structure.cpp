#include <etlens/core/error.h>
#include <etlens/core/overloaded.h>
#include <etlens/program/operands.h>
#include <etlens/program/structure.h>

namespace etlens {
namespace {

class StructureCheck {
 public:
  explicit StructureCheck(const Method& method) : method_(method) {}

  std::vector<Problem> run() && {
    for (ValueId id = 0; id < std::ssize(method_.values); ++id) check_value(id);
    for (const ValueId id : method_.inputs) check_index(id, method_.values, "an input");
    for (const ValueId id : method_.outputs) check_index(id, method_.values, "an output");
    for (int32_t index = 0; index < std::ssize(method_.instructions); ++index) {
      instruction_ = index;
      check_instruction(method_.instructions[index]);
    }
    return std::move(problems_);
  }

 private:
  void report(std::string kind, std::string message) {
    if (instruction_) message = format("instruction {}: {}", *instruction_, message);
    problems_.push_back({std::move(kind), method_.name, instruction_, std::move(message)});
  }

  template <class Table>
  bool check_index(int64_t index, const Table& table, std::string_view user) {
    if (index >= 0 && index < std::ssize(table)) return true;
    report("index", format("{} has index {}, in a table of {}", user, index, table.size()));
    return false;
  }

  void check_extent(const Placement& place, uint64_t size, std::string_view user) {
    if (place.arena == 0 || place.arena >= method_.arena_sizes.size()) {
      report("bounds", format("{} lies in arena {}, which does not exist", user, place.arena));
    } else if (const uint64_t arena_size = method_.arena_sizes[place.arena];
               place.offset > arena_size || size > arena_size - place.offset) {
      report("bounds", format("{} needs {} bytes at offset {} of arena {}, which has only {}", user,
                              size, place.offset, place.arena, arena_size));
    }
  }

  void check_tensor(const TensorSpec& tensor, const std::string& user) {
    if (!is_dim_order(tensor.dim_order, tensor.sizes.size())) {
      report("dim_order", format("{} has the shape {} but the dim order {}", user,
                                 to_string(tensor.sizes), to_string(tensor.dim_order)));
    }
    if (tensor.placement) check_extent(*tensor.placement, tensor.nbytes(), user);
    if (tensor.data && tensor.data->size() < tensor.nbytes()) {
      report("segment", format("{} needs {} bytes of constant data, but its segment holds {}", user,
                               tensor.nbytes(), tensor.data->size()));
    }
  }

  template <class... Allowed>
  void check_item(ValueId item, ValueId list, std::string_view wanted) {
    if (check_index(item, method_.values, format("an item of value {}", list)) &&
        !(std::holds_alternative<Allowed>(method_.values[item]) || ...)) {
      report("type", format("value {} lists value {}, which is not {}", list, item, wanted));
    }
  }

  void check_value(ValueId id) {
    match(
        method_.values[id],
        [&](const TensorSpec& tensor) { check_tensor(tensor, format("value {}", id)); },
        [&](const IntList& list) {
          for (const ValueId item : list.items) check_item<int64_t>(item, id, "an integer");
        },
        [&](const TensorList& list) {
          for (const ValueId item : list.items) {
            if (!list.is_optional) {
              check_item<TensorSpec>(item, id, "a tensor");
            } else if (item != -1) {
              check_item<TensorSpec, None>(item, id, "a tensor or None");
            }
          }
        },
        [](const auto&) {});
  }

  void check_instruction(const Instruction& instruction) {
    const auto* kernel = std::get_if<KernelCall>(&instruction);
    const auto* delegated = std::get_if<DelegateCall>(&instruction);
    const auto* jump = std::get_if<JumpFalseCall>(&instruction);
    if (kernel != nullptr) check_index(kernel->op, method_.operators, "its operator");
    if (delegated != nullptr) check_index(delegated->delegate, method_.delegates, "its delegate");
    for (const ValueId id : values_named_by(instruction)) {
      check_index(id, method_.values, "an operand");
    }
    if (delegated != nullptr) {
      for (const Scratch& each : delegated->scratch)
        check_extent(each.placement, each.size, "its scratch");
    }
    if (jump != nullptr && jump->destination != std::ssize(method_.instructions)) {
      check_index(jump->destination, method_.instructions, "its destination");
    }
  }

  const Method& method_;
  std::optional<int32_t> instruction_;
  std::vector<Problem> problems_;
};

}  // namespace

std::vector<Problem> structural_problems(const Method& method) {
  return StructureCheck(method).run();
}

void require_well_formed(const Program& program) {
  for (const Method& method : program.methods) {
    const std::vector<Problem> problems = structural_problems(method);
    if (problems.empty()) continue;
    throw Error(format("method {} is damaged: {}", method.name, problems.front().message),
                "Export the program again", program.file_name);
  }
}

void require_fitting_entry(const TensorSpec& tensor, const NamedData::Entry& entry,
                           std::string_view holder) {
  const auto refuse = [&](const std::string& here, const std::string& there) {
    throw Error(format("the weight {} {} here, but {} in {}", tensor.name, here, there, holder),
                kPassTheWeights);
  };
  const auto& layout = entry.layout;
  if (layout && (layout->dtype != tensor.dtype || layout->sizes != tensor.sizes)) {
    refuse("is " + type_string(tensor.dtype, tensor.sizes),
           type_string(layout->dtype, layout->sizes));
  }
  if (layout && layout->dim_order != tensor.dim_order) {
    refuse("has the dim order " + to_string(tensor.dim_order), to_string(layout->dim_order));
  }
  if (entry.bytes.size() < tensor.nbytes()) {
    refuse("takes " + counted(tensor.nbytes(), "byte"), counted(entry.bytes.size(), "byte"));
  }
}

void require_fitting_weights(const Program& program, const NamedData& weights,
                             std::string_view holder) {
  in_file(program.file_name, "Give only the .ptd files that were exported with it", [&] {
    for (const auto& entry : weights.entries) {
      require(!program.named_data.entries.contains(entry.first),
              "the key {} is in more than one of the files", entry.first);
    }
    for (const Method& method : program.methods) {
      for (const ValueSpec& value : method.values) {
        const auto* tensor = std::get_if<TensorSpec>(&value);
        if (tensor == nullptr || !tensor->is_external) continue;
        const auto entry = weights.entries.find(tensor->name);
        if (entry != weights.entries.end()) require_fitting_entry(*tensor, entry->second, holder);
      }
    }
  });
}

}  // namespace etlens
