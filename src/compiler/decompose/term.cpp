#include <etlens/compiler/compilable.h>
#include <etlens/compiler/decompose/control_flow.h>
#include <etlens/compiler/decompose/lowering.h>
#include <etlens/compiler/decompose/rules.h>
#include <etlens/compiler/decompose/term.h>
#include <etlens/ops/elements.h>
#include <etlens/ops/promotion.h>
#include <etlens/ops/views.h>

namespace etlens::compiler {
namespace {

constexpr int64_t kLargestInteger = int64_t{1} << 56;
constexpr int64_t kMostUnrolledSteps = 1'000'000;

Lowering& lowering_of(const Term& term) {
  require(term.lowering() != nullptr, "a tensor was expected, but a literal was given");
  return *term.lowering();
}

const ir::Type& tensor_type(const Term& term) {
  require(term.is_tensor(), "a tensor was expected, but something else was given");
  return lowering_of(term).type(term);
}

// Whether these are the tensor's own sizes, as far as can be told now. -1 keeps a size.
bool are_own_sizes(const Term& tensor, const Term::List& sizes, bool minus_one_keeps) {
  const ir::Type& type = tensor_type(tensor);
  return std::ranges::equal(sizes, type.sizes, [&](const Term& size, const SizeExpression& own) {
    if (minus_one_keeps && size.known_integer() == -1) return true;
    if (size.is_value()) return size.lowering()->type(size).number == own;
    return own.constant() && size.known_integer() == own.constant();
  });
}

// The stock runtime cannot convert floats of 8 bits, so a weight's bytes index a table.
Term decoded(const Term& weight, const Tensor& stored, DType dtype) {
  const Tensor table = Tensor::zeros(dtype, {256});
  for (int64_t bits = 0; bits < table.numel(); ++bits) {
    const auto byte = static_cast<std::byte>(bits);
    store(table, bits, load_as_double(stored.dtype, &byte));
  }
  Tensor bytes = stored;
  bytes.dtype = DType::UInt8;
  Lowering& lowering = lowering_of(weight);
  const Term indices = lowering.constant(bytes).reshape({weight.numel()});
  return lowering.constant(table).op("index_select", {0, indices}).reshape(weight.sizes());
}

Term on_numbers(std::string_view prim, const Term& a, const Term& b) {
  return call_prim(prim, {a.as_number(), b.as_number()});
}

}  // namespace

Term::Term(const List& items) {
  ir::Argument::List arguments;
  for (const Term& item : items) {
    arguments.push_back(item.argument_);
    if (item.lowering_ != nullptr) lowering_ = item.lowering_;
  }
  argument_.content = std::move(arguments);
}

bool Term::is_tensor() const { return is_value() && lowering_->type(*this).is_tensor(); }

std::optional<int64_t> Term::known_integer() const {
  const auto* number = argument_.get_if<int64_t>();
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

int64_t Term::any_integer() const {
  if (const auto* truth = argument_.get_if<bool>()) return *truth ? 1 : 0;
  require(!is_value(), "it takes a dynamic size where only a static one is supported");
  require(known_integer().has_value(), "an integer was expected, but something else was given");
  return *known_integer();
}

int64_t Term::integer() const {
  const int64_t number = any_integer();
  require(number >= -kLargestInteger && number <= kLargestInteger,
          "{} is out of range for a size, a count or a dimension", number);
  return number;
}

double Term::real() const {
  const auto* number = argument_.get_if<double>();
  return number != nullptr ? *number : static_cast<double>(any_integer());
}

std::string Term::text() const {
  const auto* characters = argument_.get_if<std::string>();
  require(characters != nullptr, "a string was expected, but something else was given");
  return *characters;
}

DType Term::as_dtype() const {
  const auto* given = argument_.get_if<DType>();
  return given != nullptr ? *given : dtype_from_code(integer());
}

Term::List Term::items() const {
  const auto* arguments = argument_.get_if<ir::Argument::List>();
  if (arguments == nullptr) return is_none() ? List() : List(1, *this);
  List terms;
  for (const ir::Argument& item : *arguments) terms.emplace_back(lowering_, item);
  return terms;
}

std::vector<int64_t> Term::integers() const {
  std::vector<int64_t> numbers;
  for (const Term& item : items()) numbers.push_back(item.integer());
  return numbers;
}

DType Term::dtype() const { return tensor_type(*this).dtype; }

bool Term::is_real() const {
  if (!is_value()) return argument_.get_if<double>() != nullptr;
  return !is_tensor() && lowering_->type(*this).dtype == DType::Float64;
}

bool Term::is_flag() const {
  if (!is_value()) return argument_.get_if<bool>() != nullptr;
  return !is_tensor() && lowering_->type(*this).dtype == DType::Bool;
}

bool Term::may_be_negative() const {
  if (!is_value()) return real() < 0;
  const std::optional<SizeExpression>& number = lowering_->type(*this).number;
  return !number || number->range().least < 0;
}

Term Term::as_number() const {
  if (!is_flag()) return *this;
  return call_prim("sym_ite", {*this, 1, 0});
}

int64_t Term::rank() const { return std::ssize(tensor_type(*this).sizes); }
Tensor Term::type() const { return Tensor::without_data(dtype(), Dims::filled(rank(), 1)); }
int64_t Term::wrap(int64_t dim) const { return static_cast<int64_t>(wrap_dim(dim, rank())); }

Term Term::size(int64_t dim) const {
  if (rank() == 0) return 1;
  if (const auto constant = tensor_type(*this).sizes[wrap(dim)].constant()) return *constant;
  return lowering_->emit("aten.sym_size.int", {*this, wrap(dim)});
}

int64_t Term::largest_size(int64_t dim) const {
  const SizeExpression& size = item_of(tensor_type(*this).sizes, wrap(dim));
  return lowering_->symbols().upper_bound(size).value_or(INT64_MAX);
}

bool Term::may_have_size(int64_t dim, int64_t size) const {
  const Interval range = item_of(tensor_type(*this).sizes, wrap(dim)).range();
  return range.least <= static_cast<double>(size) && static_cast<double>(size) <= range.most;
}

Term::List Term::sizes() const {
  List all;
  for (int64_t dim = 0; dim < rank(); ++dim) all.push_back(size(dim));
  return all;
}

Term Term::numel() const { return product_of(sizes()); }

bool Term::has_sizes(const List& sizes) const { return are_own_sizes(*this, sizes, false); }

Term Term::op(std::string_view name, const List& rest) const {
  const List arguments = joined(List(1, *this), rest);
  return lowering_of(lowering_ != nullptr ? *this : Term(rest))
      .call(OpName(name).in_graph(), arguments);
}

Term Term::to(DType target) const {
  if (dtype() == target) return *this;
  if (is_complex(dtype()) || is_complex(target)) return op("to.dtype", {target});
  const Tensor* stored = lowering_->function().constant(argument_);
  if (stored != nullptr && is_float8(dtype())) return decoded(*this, *stored, target);
  return lowering_->emit("aten._to_copy.default", List(1, *this), {target});
}

Term Term::reshape(const List& sizes) const {
  return has_sizes(sizes) ? *this : lowering_->emit("aten.view_copy.default", {*this, sizes});
}

Term Term::expand(const List& sizes) const {
  return are_own_sizes(*this, sizes, true)
             ? *this
             : lowering_->emit("aten.expand_copy.default", {*this, sizes});
}

Term Term::permute(const std::vector<int64_t>& dims) const {
  std::vector<int64_t> order;
  order.reserve(dims.size());
  for (const int64_t dim : dims) order.push_back(wrap(dim));
  if (Dims::of(order) == identity_order(rank())) return *this;
  return lowering_->emit("aten.permute_copy.default", {*this, order});
}

Term Term::transpose(int64_t a, int64_t b) const {
  if (wrap(a) == wrap(b)) return *this;
  Dims order = identity_order(rank());
  std::swap(order[wrap(a)], order[wrap(b)]);
  return permute({order.begin(), order.end()});
}

Term Term::unsqueeze(int64_t dim) const {
  const auto position = static_cast<int64_t>(wrap_dim(dim, rank() + 1));
  List grown = sizes();
  grown.insert(grown.begin() + position, 1);
  return reshape(grown);
}

Term Term::slice(int64_t dim, const Term& start, const Term& end, int64_t step) const {
  const ir::Type& type = tensor_type(*this);
  require(rank() > 0, "a tensor of no dimensions cannot be sliced");
  const int64_t largest = type.sizes[wrap(dim)].constant().value_or(INT64_MAX);
  const bool starts_first = start.is_none() || start.known_integer() == 0;
  const bool ends_last = end.is_none() || end.known_integer().value_or(-1) >= largest;
  if (starts_first && ends_last && step == 1) return *this;
  return lowering_->emit("aten.slice_copy.Tensor", {*this, wrap(dim), start, end, step});
}

Term operator+(const Term& a, const Term& b) {
  if (a.is_tensor()) return a.op("add.Tensor", Term::List(1, b));
  if (b.is_tensor()) return b + a;
  return a.known_integer() == 0 ? b : b.known_integer() == 0 ? a : on_numbers("add", a, b);
}

Term operator-(const Term& a, const Term& b) {
  if (a.is_tensor()) return a.op("sub.Tensor", Term::List(1, b));
  if (b.is_tensor()) return b.lowering()->call("aten.sub.Tensor", {a, b});
  return b.known_integer() == 0 ? a : on_numbers("sub", a, b);
}

Term operator-(const Term& x) { return x.is_tensor() ? x.op("neg") : 0 - x; }

Term operator*(const Term& a, const Term& b) {
  if (a.is_tensor()) return a.op("mul.Tensor", Term::List(1, b));
  if (b.is_tensor()) return b * a;
  return a.known_integer() == 1 ? b : b.known_integer() == 1 ? a : on_numbers("mul", a, b);
}

Term operator/(const Term& a, const Term& b) {
  if (a.is_tensor()) return a.op("div.Tensor", Term::List(1, b));
  if (b.is_tensor()) return b.lowering()->emit("aten.div.Tensor", {a, b});
  return on_numbers("truediv", a, b);
}

Term floor_divide(const Term& a, const Term& b) {
  if (a.is_tensor() || b.is_tensor()) {
    return (a.is_tensor() ? a : b).lowering()->call("aten.floor_divide.default", {a, b});
  }
  return on_numbers("floordiv", a, b);
}

Term call_prim(std::string_view name, const Term::List& numbers) {
  const std::string op = format("executorch_prim.{}.Scalar", name);
  std::vector<Operand> operands;
  for (const Term& number : numbers) {
    if (number.is_value()) return lowering_of(number).emit(op, numbers);
    operands.push_back(ir::to_operand(number.argument(), "Scalar", {}));
  }
  const Value result = evaluate(*operator_for(op), operands)[0];
  if (const auto* flag = std::get_if<bool>(&result)) return *flag;
  const auto* integer = std::get_if<int64_t>(&result);
  return integer != nullptr ? Term(*integer) : Term(std::get<double>(result));
}

Term::List joined(Term::List front, const Term::List& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Term product_of(const Term::List& numbers) {
  Term product = 1;
  for (const Term& number : numbers) product = product * number;
  return product;
}

int64_t unrolled(int64_t count) {
  require(count <= kMostUnrolledSteps, "it unrolls into {} steps, but the limit is {}", count,
          kMostUnrolledSteps);
  return count;
}

Term Site::call(std::string_view name, const Term::List& arguments) const {
  return lowering_->call(OpName(name).in_graph(), arguments);
}

Term Site::emit(std::string_view name, const Term::List& arguments,
                const std::vector<DType>& dtypes) const {
  return lowering_->emit(OpName(name).in_graph(), arguments, dtypes);
}

bool Site::keeps(std::string_view name) const { return lowering_->keeps(name); }

bool Site::allows_training() const { return lowering_->allows_training; }

Term::List Site::loop(const Term::List& carried, const Body& test, const Body& step) const {
  return lower_while(*lowering_, carried, test, step);
}

Term::List Site::scan(const Term::List& carried, const Term::List& stacks, const Body& step) const {
  return lower_scan(*lowering_, ir::Op::Kind::Scan, carried, stacks, step);
}

void Site::require_that(const Term& holds, const char* rule) const {
  if (holds.is_value() || !holds.flag()) lowering_->emit(std::string(ir::kGuard), {holds, 0, rule});
}

Term Site::constant(const Tensor& tensor) const { return lowering_->constant(tensor); }

Term Site::full(const Term::List& sizes, const Term& value, DType dtype) const {
  return emit("full", {sizes, value}, {dtype});
}

Term Site::arange(const Term& end, DType dtype) const {
  return emit("arange.start_step", {0, end, 1}, {dtype});
}

}  // namespace etlens::compiler
