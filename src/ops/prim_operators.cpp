// The operators that work on sizes, scalars and aliases.
#include <cmath>

#include <etlens/ops/elements.h>
#include <etlens/ops/families.h>
#include <etlens/ops/views.h>

namespace etlens {
namespace {

template <class T>
void give(const Call& call, T value) {
  call.result_slot().content = value;
}

bool is_real_argument(const Call& call, size_t index) {
  return std::holds_alternative<double>(call.scalar(index));
}

// Calls `compute` with two integers or, if either is real, with two reals.
template <class Compute>
void binary_prim(const Call& call) {
  if (is_real_argument(call, 0) || is_real_argument(call, 1)) {
    return give(call, Compute()(call.real(0), call.real(1)));
  }
  give(call, Compute()(scalar_as<int64_t>(call.scalar(0)), scalar_as<int64_t>(call.scalar(1))));
}

// Integers wrap instead of overflowing.
template <class Arithmetic>
struct Wrapping {
  double operator()(double a, double b) const { return Arithmetic()(a, b); }
  int64_t operator()(int64_t a, int64_t b) const {
    return static_cast<int64_t>(Arithmetic()(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
  }
};

void require_divisible(int64_t a, int64_t b) {
  require(b != 0 && !(a == INT64_MIN && b == -1), "it cannot divide {} by {}", a, b);
}

struct FloorDivide {
  double operator()(double a, double b) const { return std::floor(a / b); }
  int64_t operator()(int64_t a, int64_t b) const {
    require_divisible(a, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  }
};

// ExecuTorch's floordiv.int and mod truncate as C does, and not as Python does.
template <class Division>
void truncating_prim(const Call& call) {
  require_divisible(call.integer(0), call.integer(1));
  give(call, Division()(call.integer(0), call.integer(1)));
}

constexpr auto kLesser = [](auto a, auto b) { return std::min(a, b); };
constexpr auto kGreater = [](auto a, auto b) { return std::max(a, b); };

template <double (*kRound)(double)>
void rounding_prim(const Call& call) {
  give(call, is_real_argument(call, 0) ? truncate_to_integer(kRound(call.real(0)))
                                       : scalar_as<int64_t>(call.scalar(0)));
}

void negate_prim(const Call& call) {
  if (is_real_argument(call, 0)) return give(call, -call.real(0));
  give(call, Wrapping<std::minus<>>()(0, call.integer(0)));
}

// Choosing a string fails the call, here as on stock. So a guard is `sym_ite(holds, 0, "a rule")`.
void choose_prim(const Call& call) {
  const size_t chosen = call.flag(0) ? 1 : 2;
  if (std::holds_alternative<std::string>(call.slot(chosen).content)) {
    throw Error(std::string(call.text(chosen)),
                "Give inputs that keep to this rule, or export with other dynamic_shapes");
  }
  std::visit([&](auto number) { give(call, number); }, call.scalar(chosen));
}

void size_prim(const Call& call) {
  const Tensor& self = call.tensor(0);
  give(call, self.sizes[existing_dim(call.integer(1), self.rank())]);
}

void item_prim(const Call& call) {
  const Tensor& self = call.tensor(0);
  require(self.numel() > 0, "an empty tensor has no item");
  if (is_floating(self.dtype)) return give(call, load_real(self, 0));
  if (self.dtype == DType::Bool) return give(call, load_integer(self, 0) != 0);
  give(call, load_integer(self, 0));
}

// The result takes the argument's bytes as they lie, so both keep their own dimension order.
void view_prim(const Call& call) {
  const Slot& source = call.slot(0);
  const Tensor& self = call.tensor(0);
  Slot& target = call.result_slot();
  const Dims sizes = resolve_sizes(call.integers(1), self.numel());
  require(self.span_bytes() == self.nbytes(), "it cannot view a tensor that has gaps");
  Tensor view{self.dtype, sizes, {}, self.data, self.owner};
  view.strides = target.dim_order.size() == sizes.size() ? dense_strides(sizes, target.dim_order)
                                                         : contiguous_strides(sizes);
  target.is_writable = source.is_writable;
  target.sizing = Sizing::Fixed;
  target.capacity = self.nbytes();
  target.content = std::move(view);
}

// Stores one iteration's result, and makes the stack of results end with it.
void stack_shape(const Call& call) {
  const Tensor& stack = call.tensor(0);
  const int64_t index = call.integer(2);
  require(index >= 0 && index < INT32_MAX, "it cannot store at index {}", index);
  Dims sizes = call.tensor(1).sizes;
  const bool is_fixed = call.slot(0).sizing == Sizing::Fixed && stack.rank() > 0;
  sizes.insert(0, is_fixed ? stack.sizes[0] : index + 1);
  call.shape_result(0, stack.dtype, sizes);
}

void stack_prim(const Call& call) {
  copy_elements(selected(call.result(), 0, call.integer(2)), call.tensor(1));
}

}  // namespace

void add_prim_operators(OperatorTable& table) {
  using namespace traits;
  const auto add = [&](std::string_view name, std::string_view signature, Kernel kernel) {
    table.group(kScalar).add({format("executorch_prim::{}", name), "", signature, nullptr, kernel});
  };
  constexpr std::string_view kUnary = "Scalar a -> Scalar";
  constexpr std::string_view kBinary = "Scalar a, Scalar b -> Scalar";
  add("add.Scalar", kBinary, binary_prim<Wrapping<std::plus<>>>);
  add("sub.Scalar", kBinary, binary_prim<Wrapping<std::minus<>>>);
  add("mul.Scalar", kBinary, binary_prim<Wrapping<std::multiplies<>>>);
  add("floordiv.Scalar", kBinary, binary_prim<FloorDivide>);
  add("floordiv.int", kBinary, truncating_prim<std::divides<int64_t>>);
  add("mod.Scalar", kBinary, truncating_prim<std::modulus<int64_t>>);
  add("mod.int", kBinary, truncating_prim<std::modulus<int64_t>>);
  add("truediv.Scalar", kBinary, [](const Call& call) { give(call, call.real(0) / call.real(1)); });
  add("eq.Scalar", kBinary, binary_prim<std::equal_to<>>);
  add("gt.Scalar", kBinary, binary_prim<std::greater<>>);
  add("lt.Scalar", kBinary, binary_prim<std::less<>>);
  add("ge.Scalar", kBinary, binary_prim<std::greater_equal<>>);
  add("le.Scalar", kBinary, binary_prim<std::less_equal<>>);
  add("sym_min.Scalar", kBinary, binary_prim<decltype(kLesser)>);
  add("sym_max.Scalar", kBinary, binary_prim<decltype(kGreater)>);
  add("neg.Scalar", kUnary, negate_prim);
  add("ceil.Scalar", kUnary, rounding_prim<std::ceil>);
  add("round.Scalar", kUnary, rounding_prim<std::nearbyint>);
  add("trunc.Scalar", kUnary, rounding_prim<std::trunc>);
  add("sym_int.Scalar", kUnary, rounding_prim<std::trunc>);
  add("sym_float.Scalar", kUnary, [](const Call& call) { give(call, call.real(0)); });
  add("sym_not.Scalar", kUnary, [](const Call& call) { give(call, !call.flag(0)); });
  add("sym_ite.Scalar", "Scalar b, Scalar t, Scalar f -> Scalar", choose_prim);
  table.group(kReshape.with(Aliasing::Always).with(&Traits::reads_part))
      .add({"executorch_prim::et_view.default", "", "Tensor self, int[] size -> alias", nullptr,
            view_prim});
  table.group(kScatter).add({"executorch_prim::et_copy_index.tensor", "",
                             "Tensor! to, Tensor from, int index -> self", stack_shape,
                             stack_prim});
  table.group(kSize).add({
      {"aten::sym_size.int", "int", "Tensor self, int dim -> Scalar", nullptr, size_prim},
      {"aten::sym_numel", "default", "Tensor self -> Scalar", nullptr,
       [](const Call& call) { give(call, call.tensor(0).numel()); }},
  });
  table.group(kScalar).add(
      {"aten::_local_scalar_dense", "default", "Tensor self -> Scalar", nullptr, item_prim});
}

}  // namespace etlens
