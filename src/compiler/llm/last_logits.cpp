// After the last attention, no token's row depends on another's. So the choice of the last row
// moves from the logits up to there.
#include <etlens/compiler/llm/llm.h>
#include <etlens/compiler/llm/positions.h>
#include <etlens/passes/passes.h>

namespace etlens::compiler {
namespace {

class LastRowKeeper {
 public:
  explicit LastRowKeeper(ir::Function& function)
      : function_(function), tokens_(llm::Positions(function).tokens()) {}

  void run() {
    ir::Op& yield = function_.body().ops.back();
    const size_t output =
        std::ranges::find(function_.output_roles, PortRole::Kind::User, &PortRole::kind) -
        function_.output_roles.begin();
    const ir::Id logits = yield.operand(output);

    std::set<const ir::Op*> narrowed;
    const auto needs_one_row = [&](ir::Id id) {
      return std::ranges::all_of(function_[id].users, [&](const ir::Op* user) {
        return narrowed.contains(user) || takes_last_row(*user) || (user == &yield && id == logits);
      });
    };
    for (auto op = std::next(function_.body().ops.rbegin()); op != function_.body().ops.rend();
         ++op) {
      if (works_by_rows(*op) && std::ranges::all_of(op->results, needs_one_row))
        narrowed.insert(&*op);
    }
    for (ir::Op& op : function_.body().ops) {
      if (narrowed.contains(&op)) narrow(op);
    }
    if (token_dim(logits)) function_.replace_operand(yield, logits, last_row(logits, yield));
  }

 private:
  const SizeExpression& count() const { return function_.type(tokens_).sizes[1]; }

  // Nothing unless the tokens are its one dynamic size, and only sizes of 1 come before them.
  std::optional<size_t> token_dim(ir::Id id) const {
    const ir::Type& type = function_.type(id);
    const auto first = std::ranges::find_if(type.sizes, [](const auto& size) { return size != 1; });
    if (first == type.sizes.end() || *first != count() || type.dynamic_size_count() != 1)
      return std::nullopt;
    return first - type.sizes.begin();
  }

  // As a model does that leaves out the other tokens by itself, but only before its last layer.
  bool takes_last_row(const ir::Op& op) const {
    return op.is("aten::select_copy.int_out") && function_.known_number(op.arguments[2]) == -1 &&
           function_.known_number(op.arguments[1]) == token_dim(op.operand(0));
  }

  // None of these can mix the rows of a dimension that it leaves at its size.
  bool works_by_rows(const ir::Op& op) const {
    const auto has_rows = [&](ir::Id id) { return token_dim(id).has_value(); };
    if (!op.is_pure() || !std::ranges::all_of(op.results, has_rows)) return false;
    if (op.is(ir::kReshape)) return has_rows(op.operand(0));
    size_t with_rows = 0;
    bool has_other = false;
    op.for_each_operand([&](ir::Id id) {
      const ir::Type& type = function_.type(id);
      with_rows += has_rows(id) ? 1 : 0;
      has_other |= !has_rows(id) && !(type.is_tensor() && type.is_static());
    });
    if (has_other || with_rows == 0) return false;
    using enum Family;
    const Traits& traits = op.op->traits;
    return traits.is_elementwise() || (traits.is(Product) && with_rows == 1) ||
           traits.is(Cast, Copy, Slice, Split, Quantize, Dequantize, ChooseScale) ||
           op.is("aten::mean.out") || op.is("aten::sum.IntList_out") ||
           op.is("aten::native_layer_norm.out");
  }

  ir::Type one_row_of(ir::Id id) const {
    ir::Type type = function_.type(id);
    ir::Shape sizes = type.sizes;
    sizes[token_dim(id).value()] = 1;
    type.set_sizes(std::move(sizes));
    return type;
  }

  ir::Id last_row(ir::Id id, ir::Op& before) {
    const auto [entry, is_new] = last_rows_.try_emplace(id);
    if (!is_new) return entry->second;
    entry->second = function_.add_value(one_row_of(id), function_[id].name + "_last");
    const auto dim = static_cast<int64_t>(token_dim(id).value());
    ir::Op& added = function_.insert(before, "aten::slice_copy.Tensor_out",
                                     {id, dim, -1, None(), 1}, {entry->second});
    if (const ir::Op* source = function_[id].producer) added.origin = source->origin;
    return entry->second;
  }

  void narrow(ir::Op& op) {
    std::set<ir::Id> whole;
    op.for_each_operand([&](ir::Id id) {
      if (token_dim(id)) whole.insert(id);
    });
    for (const ir::Id id : whole) function_.replace_operand(op, id, last_row(id, op));
    for (const ir::Id id : op.results) function_[id].type = one_row_of(id);
    if (op.is(ir::kReshape))
      function_.set_arguments(op, {op.arguments[0], function_.type(op.result()).bounds});
  }

  ir::Function& function_;
  ir::Id tokens_;
  std::map<ir::Id, ir::Id> last_rows_;
};

}  // namespace

void keep_last_logits(ir::Function& function) {
  ir::read_sizes_at_source(function);
  ir::remove_dead_code(function);
  function.erase_removed();
  LastRowKeeper(function).run();
}

}  // namespace etlens::compiler
