#include <etlens/compiler/llm/caches.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/views.h>

namespace etlens::compiler::llm {
namespace {

// Whether `indices` always holds the step's positions or, with `only_first`, the first of them.
bool holds_positions(const Positions& positions, const ir::Argument& indices, int64_t context,
                     bool only_first) {
  constexpr int64_t kMostChecked = 2048;
  if (!positions.decides(indices)) return false;
  try {
    return std::ranges::all_of(positions.steps_in(context, kMostChecked), [&](Step step) {
      const Tensor found = positions.tensor_at(indices, step);
      auto next = static_cast<double>(step.start);
      return found.dtype != DType::Bool && found.rank() <= 1 &&
             found.numel() == (only_first ? 1 : step.count) &&
             std::ranges::all_of(found.to_doubles(), [&](double each) { return each == next++; });
    });
  } catch (const Error&) {
    return false;
  }
}

std::optional<CacheWrite> write_by(const ir::Function& function, const Positions& positions,
                                   ir::Id cache, ir::Op& op) {
  const Dims& sizes = function.type(cache).bounds;
  const auto write_if = [&](const ir::Argument& rows, size_t dim, const ir::Argument& indices,
                            bool only_first) -> std::optional<CacheWrite> {
    if (dim >= sizes.size() || !holds_positions(positions, indices, sizes[dim], only_first))
      return std::nullopt;
    return CacheWrite{cache, &op, rows, dim};
  };
  if (op.is(kUpdateCache) && op.arguments[1] == cache)
    return write_if(op.arguments[0], 1, op.arguments[2], /*only_first=*/true);
  if (op.arguments[0] != cache) return std::nullopt;
  if (op.is("aten::slice_scatter.out") && function.known_number(op.arguments[5]) == 1) {
    const auto* dim = op.arguments[2].get_if<int64_t>();
    if (dim == nullptr) return std::nullopt;
    return write_if(op.arguments[1], wrap_dim(*dim, sizes.size()), op.arguments[3],
                    /*only_first=*/true);
  }
  if (!op.is("aten::index_put.out") || function.known_number(op.arguments[3]) != 0)
    return std::nullopt;
  const ir::Argument::List& indices = *op.arguments[1].get_if<ir::Argument::List>();
  if (std::ranges::count_if(indices, &ir::Argument::is_none) + 1 != std::ssize(indices))
    return std::nullopt;
  const size_t dim = std::ranges::find_if_not(indices, &ir::Argument::is_none) - indices.begin();
  return write_if(op.arguments[2], dim, indices[dim], /*only_first=*/false);
}

// Whether it is [1, heads, positions, features] or [1, positions, heads, features], and each token
// writes one whole row.
bool has_cache_shape(const ir::Function& function, const Positions& positions,
                     const CacheWrite& write) {
  const ir::Type& type = function.type(write.cache);
  if (type.rank() != 4 || type.sizes[0] != 1 || write.position_dim % 3 == 0) return false;
  Shape rows = type.sizes;
  rows[write.position_dim] = positions.count();
  Shape given = function.tensor_type(write.rows)->sizes;
  if (given.size() < rows.size()) given.insert(given.begin(), rows.size() - given.size(), 1);
  return given == rows && is_floating(type.dtype) && type.dtype != DType::Float64;
}

// Between the model's layout and the kernels'.
Term in_other_layout(const Term& tensor, size_t position_dim) {
  return tensor.transpose(1, static_cast<int64_t>(position_dim));
}

}  // namespace

std::vector<CacheWrite> find_cache_writes(const ir::Function& function,
                                          const Positions& positions) {
  std::vector<CacheWrite> writes;
  for (const ir::Id id : function.ids()) {
    const ir::StateBuffer* state = function[id].state;
    ir::Op* op = state != nullptr ? function.only_user(id) : nullptr;
    if (op == nullptr || op->op == nullptr || op->parent != &function.body()) continue;
    const auto role = std::ranges::find_if(function.output_roles, [&](const PortRole& each) {
      return each.kind == PortRole::Kind::BufferMutation && each.target == state->name;
    });
    if (function.body().outputs().at(role - function.output_roles.begin()) != op->results.back())
      continue;
    const std::optional<CacheWrite> write = write_by(function, positions, id, *op);
    if (write && has_cache_shape(function, positions, *write)) writes.push_back(*write);
  }
  return writes;
}

void transpose_cache(ir::StateBuffer& cache, size_t position_dim) {
  const Tensor view = transposed(cache.initial_value, 1, position_dim);
  const bool is_empty = is_all_zeros(cache.initial_value);
  cache.initial_value = Tensor::zeros(DType::Float32, view.sizes);
  if (!is_empty) copy_elements(cache.initial_value, view);
}

void write_by_kernel(MethodRewriter& method, const CacheWrite& write) {
  ir::Function& function = method.function;
  ir::ValueInfo& cache = function[write.cache];
  const DType dtype = cache.type.dtype;
  cache.type = ir::Type::of(DType::Float32, cache.state->initial_value.sizes);

  const Site at = method.site_before(*write.op);
  Term rows = method.term(write.rows);
  while (rows.rank() < 4) rows = rows.unsqueeze(0);
  rows = in_other_layout(rows, write.position_dim).to(DType::Float32);
  const Term updated =
      at.emit("llama.update_cache.default", {rows, method.term(write.cache), method.start(at)})
          .items()
          .back();
  const ir::Id old = write.op->results.back();
  const ir::Id copy = id_of(in_other_layout(updated, write.position_dim).to(dtype));

  ir::Op& yield = function.body().ops.back();
  function.replace_uses(old, copy);
  function.remove(*write.op);
  std::vector<ir::Argument> outputs = yield.arguments;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (function.output_roles[i].target == cache.state->name) outputs[i] = updated.argument();
  }
  function.set_arguments(yield, std::move(outputs));
}

}  // namespace etlens::compiler::llm
