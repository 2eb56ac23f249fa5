#include <unordered_map>

#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

struct Dimension {
  Id tensor;
  int64_t dim = 0;
};

class SizeSources {
 public:
  explicit SizeSources(const Function& function) : function_(function) {}

  // Looks only at the operands, since an operation that merely comes earlier may be jumped over.
  std::optional<Dimension> find(const Op& op, const SizeExpression& size) const {
    std::optional<Dimension> found;
    op.for_each_operand([&](Id id) {
      const Shape& sizes = function_.type(id).sizes;
      const int64_t dim = std::ranges::find(sizes, size) - sizes.begin();
      if (found || function_[id].is_mutable) return;
      if (const auto known = sources_.find(id); known != sources_.end()) {
        for (const Dimension& source : known->second) {
          if (function_.type(source.tensor).sizes[source.dim] == size) found = source;
        }
      }
      if (!found && dim < std::ssize(sizes)) found = {id, dim};
    });
    return found;
  }

  void add(const Op& op, Id result) {
    const Type& type = function_.type(result);
    for (const SizeExpression& size : type.number ? Shape(1, *type.number) : type.sizes) {
      if (size.constant()) continue;
      if (const auto source = find(op, size)) sources_[result].push_back(*source);
    }
  }

 private:
  const Function& function_;
  std::unordered_map<Id, std::vector<Dimension>> sources_;  // Where a value's sizes first appeared.
};

}  // namespace

bool is_source_of_its_sizes(const Function& function, Id tensor) {
  const Op* op = function[tensor].producer;
  return op == nullptr || (op->op != nullptr && op->op->traits.has_data_dependent_sizes);
}

void read_sizes_at_source(Function& function) {
  SizeSources sources(function);
  walk(function.body(), [&](Op& op) {
    for (const Id result : op.results) sources.add(op, result);
    if (!op.is("aten::sym_size.int") || is_source_of_its_sizes(function, op.operand(0))) return;
    if (const auto source = sources.find(op, function.type(op.result()).number.value())) {
      function.set_arguments(op, {source->tensor, source->dim});
    }
  });
}

}  // namespace etlens::ir
