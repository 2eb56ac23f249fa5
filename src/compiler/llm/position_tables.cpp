#include <cmath>

#include <etlens/compiler/llm/method_rewriter.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/views.h>

namespace etlens::compiler::llm {
namespace {

// Whether it takes arithmetic on floats, and is not just looked up.
bool is_computed(const ir::Function& function, ir::Id id) {
  const ir::Op* op = function.producer(id);
  if (op == nullptr || !is_floating(function.type(id).dtype)) return false;
  bool computes = op->op->traits.is(Family::Elementwise);
  op->for_each_operand([&](ir::Id each) { computes = computes || is_computed(function, each); });
  return computes;
}

// Zero unless the value has one row for each token, and no other dynamic size.
int64_t row_width(const ir::Type& type, const SizeExpression& count) {
  if (count == 1) return element_count(type.bounds);
  const auto first = std::ranges::find_if(type.sizes, [](const auto& size) { return size != 1; });
  if (first == type.sizes.end() || *first != count || type.dynamic_size_count() != 1) return 0;
  return element_count(type.bounds) / type.bounds[first - type.sizes.begin()];
}

// Nothing unless a token's row depends on its position alone. Some models change all their
// frequencies once the text is long.
std::optional<Tensor> table_of(const MethodRewriter& method, ir::Id id, int64_t width) {
  constexpr double kTolerance = 1e-6;
  const Tensor table = Tensor::zeros(method.function.type(id).dtype, {method.context, width});
  const std::vector<Step> steps = method.positions.steps_in(method.context);
  const auto rows_at = [&](Step step) { return narrowed(table, 0, step.start, step.count); };
  int64_t filled = 0;
  try {
    for (const Step step : steps) {
      const Tensor rows = method.positions.tensor_at(id, step).reshaped({step.count, width});
      const int64_t known = std::min(filled - step.start, step.count);
      const auto is_near = [](double a, double b) { return std::abs(a - b) <= kTolerance; };
      if (!std::ranges::equal(narrowed(rows, 0, 0, known).to_doubles(),
                              rows_at({step.start, known}).to_doubles(), is_near)) {
        return std::nullopt;
      }
      copy_elements(rows_at(step), rows);
      filled = std::max(filled, step.start + step.count);
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return table;
}

}  // namespace

void tabulate_positions(MethodRewriter& method) {
  constexpr int64_t kWidestRow = 512;  // A head's features. A mask's row is the whole context.
  ir::Function& function = method.function;
  std::set<ir::Id> read;  // By calls that also depend on the tokens.
  for (const ir::Op& op : function.body().ops) {
    if (op.is_removed || method.positions.decides(op.arguments)) continue;
    op.for_each_operand([&](ir::Id id) {
      if (method.positions.decides(id)) read.insert(before_reshapes(function, id));
    });
  }
  for (const ir::Id id : read) {
    const ir::Type& type = function.type(id);
    const int64_t width = row_width(type, method.positions.count());
    if (width == 0 || width > kWidestRow || function.is_weight(id) || !is_computed(function, id) ||
        function.producer(id)->results.size() > 1) {
      continue;
    }
    const std::optional<Tensor> table = table_of(method, id, width);
    if (!table) continue;
    ir::Op& op = *function.producer(id);
    const Site at = method.site_before(op);
    Term::List sizes;
    for (const SizeExpression& size : type.sizes)
      sizes.push_back(size.constant() ? Term(*size.constant()) : method.count());
    const Term rows = narrowed_to(at, at.constant(*table), 0, method.start(at), method.count());
    method.replace(op, rows.reshape(sizes));
  }
}

}  // namespace etlens::compiler::llm
