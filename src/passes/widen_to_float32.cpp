// Each call that is widened gives float32, and a cast after it gives its old result. The next
// widened call may look through that cast, so that only those at the edges stay.
#include <etlens/core/spill.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

constexpr std::string_view kCastOp = "aten::_to_copy.out";

class Widener {
 public:
  Widener(Function& function, DType narrow, bool keeps_rounding)
      : function_(function), narrow_(narrow), keeps_rounding_(keeps_rounding) {}

  void visit(Op& op) {
    if (op.kind != Op::Kind::Call || !should_widen(op)) return;
    Op wide{.op = op.op, .arguments = op.arguments, .origin = op.origin};
    for (Argument& argument : wide.arguments) widen(argument, op);
    for (const Id id : op.results) {
      wide.results.push_back(is_narrow(id) ? add_wide_value(id) : id);
    }
    const Op& added = function_.insert(op, std::move(wide));
    for (size_t i = 0; i < op.results.size(); ++i) {
      if (added.results[i] == op.results[i]) continue;
      function_.insert(op, kCastOp, {added.results[i], false, None()}, {op.results[i]});
    }
    function_.remove(op);
  }

  std::vector<Id> cast_constants;

 private:
  bool is_narrow(Id id) const { return function_.type(id).dtype == narrow_; }

  // The float32 value that was rounded to this one, if there is one.
  std::optional<Id> wide_source(Id id) const {
    const Op* cast = function_.producer(id);
    if (keeps_rounding_ || cast == nullptr || !cast->is(kCastOp) ||
        !function_.is_float32(cast->arguments[0])) {
      return std::nullopt;
    }
    return cast->operand(0);
  }

  // Moving elements gains nothing by a cast of its own, and a table or a cache is large.
  bool should_widen(const Op& op) const {
    std::vector<Id> narrow;
    op.for_each_operand([&](Id id) {
      if (is_narrow(id)) narrow.push_back(id);
    });
    const auto has_source = [&](Id id) { return wide_source(id).has_value(); };
    const Traits& traits = op.op->traits;
    if (keeps_rounding_ && !traits.is_product()) return false;
    if (traits.is(Family::Dequantize)) return is_narrow(op.result());
    if (narrow.empty() || op.op->is_random) return false;
    if (traits.is(Family::Scatter)) return has_source(narrow.front());
    if (traits.only_moves_data() || traits.is(Family::Cast, Family::Scalar, Family::Factory)) {
      return std::ranges::any_of(narrow, has_source);
    }
    return true;
  }

  Id add_wide_value(Id id) {
    Type type = function_.type(id);
    type.dtype = DType::Float32;
    return function_.add_value(std::move(type), function_[id].name + "_float");
  }

  void widen(Argument& argument, Op& user) {
    if (auto* items = std::get_if<Argument::List>(&argument.content)) {
      for (Argument& item : *items) widen(item, user);
    } else if (const auto* dtype = argument.get_if<DType>()) {
      if (*dtype == narrow_) argument = DType::Float32;
    } else if (const Id* id = argument.get_if<Id>(); id != nullptr && is_narrow(*id)) {
      argument = widened(*id, user);
    }
  }

  Id widened(Id id, Op& user) {
    if (const auto source = wide_source(id)) return *source;
    const Id wide = add_wide_value(id);
    function_.insert(user, kCastOp, {id, false, None()}, {wide});
    if (function_.is_known(id)) cast_constants.push_back(wide);
    return wide;
  }

  Function& function_;
  DType narrow_;
  bool keeps_rounding_;
};

void fold_casts(Function& function, std::span<const Id> casts) {
  uint64_t bytes = 0;
  for (const Id id : casts) bytes += element_count(function.type(id).bounds) * sizeof(float);
  for (const Id id : casts) {
    const Op* cast = function.producer(id);
    const Tensor* source = cast != nullptr ? function.constant(cast->arguments[0]) : nullptr;
    const Tensor narrow = source != nullptr ? *source : Tensor();
    fold_value(function, id);
    std::optional<Tensor>& wide = function[id].constant;
    if (bytes < kLargeModelBytes || !wide) continue;
    wide = spilled(*wide);
    release_pages_of(narrow);
  }
}

}  // namespace

void widen_to_float32(Function& function, DType narrow) {
  bool has_narrow_product = false;
  walk(function.body(), [&](const Op& op) {
    has_narrow_product |= op.op != nullptr && op.op->traits.is_product() &&
                          function.type(op.result()).dtype == narrow;
  });
  if (!has_narrow_product) return;
  // A float32 model that rounds by itself, as under autocast, means to.
  const bool is_narrow_export = std::ranges::any_of(function.inputs, [&](const Argument& input) {
    const Type* type = function.tensor_type(input);
    return type != nullptr && type->dtype == narrow;
  });
  Widener widener(function, narrow, /*keeps_rounding=*/!is_narrow_export);
  walk(function.body(), [&](Op& op) { widener.visit(op); });
  function.erase_removed();
  merge_duplicates(function);
  fold_casts(function, widener.cast_constants);
}

}  // namespace etlens::ir
