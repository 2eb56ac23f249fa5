#include <etlens/compiler/bound_dimension.h>
#include <etlens/compiler/decompose/declared_types.h>
#include <etlens/core/error.h>
#include <etlens/core/text.h>
#include <etlens/graph/symbolic.h>

namespace etlens::compiler {
namespace {

void bound_size(ExportedGraph& exported, const SymbolicSize& size, int64_t most) {
  const SizeExpression expression = read_size_expression(
      size.expression,
      [](std::string_view name) { return SizeExpression::symbol(std::string(name), {}); });
  const std::optional<LinearSize> linear = LinearSize::of(expression);
  require(linear.has_value(), "that size is {}, which follows from others", expression.text());
  require(most >= size.value.value_or(1), "the export's own example has a size of {}",
          size.value.value_or(1));
  require(most <= INT32_MAX, "a program holds no size above {}", INT32_MAX);
  const int64_t largest = (most - linear->offset) / linear->factor;
  std::optional<int64_t>& stated = exported.symbol_ranges[linear->symbol->text].max;
  if (stated && *stated < largest)
    fail("the export allows at most {}", *stated * linear->factor + linear->offset);
  stated = largest;
}

}  // namespace

void bound_dimension(std::span<Model> models, const DimensionBound& bound) {
  std::vector<std::string> dynamic;
  bool has_applied = false;
  for (Model& model : models) {
    int64_t position = 0;
    for (const Argument* input : model.exported.user_inputs()) {
      const bool is_at_position = parse_integer(bound.input) == position++;
      const auto* named = input->get_if<ValueName>();
      const TensorType* type =
          named != nullptr ? model.exported.graph.type_of(named->name) : nullptr;
      for (int64_t dim = 0; type != nullptr && dim < std::ssize(type->sizes); ++dim) {
        if (type->sizes[dim].is_static()) continue;
        dynamic.push_back(format("{}:{}", named->name, dim));
        const bool is_that_dim = bound.dim == dim || bound.dim == dim - std::ssize(type->sizes);
        if (!is_that_dim || (!is_at_position && named->name != bound.input)) continue;
        bound_size(model.exported, type->sizes[dim], bound.most);
        has_applied = true;
      }
    }
  }
  require(!dynamic.empty(), "the export has no dynamic dimension");
  require(has_applied, "it names none of the dynamic dimensions, which are {}", join(dynamic));
}

}  // namespace etlens::compiler
