// The language in which decompositions are written:
//
//     {"aten.silu.default", "self", [](const Site& at) { return at[0] * at[0].op("sigmoid"); }}
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <etlens/graph/graph.h>
#include <etlens/ir/op.h>
#include <etlens/ir/type.h>

namespace etlens::compiler {

class Lowering;
using ir::Shape;
using ir::shape_of;

/// A literal, a list, or a value of the function that is being built: a tensor, or a number that is
/// known only at run time, such as a dynamic size. Accessors throw if it is of another kind.
class Term {
 public:
  using List = std::vector<Term>;

  Term() = default;  // None.
  Term(Lowering* lowering, ir::Argument argument)
      : lowering_(lowering), argument_(std::move(argument)) {}
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Term(T number) {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;
    argument_.content =
        static_cast<std::conditional_t<std::is_same_v<T, bool>, bool, Wide>>(number);
  }
  Term(const char* text) : argument_{std::string(text)} {}
  Term(DType dtype) : argument_{dtype} {}
  Term(const List& items);
  Term(const std::vector<int64_t>& integers) : Term(List(integers.begin(), integers.end())) {}

  const ir::Argument& argument() const { return argument_; }
  Lowering* lowering() const { return lowering_; }  // Null for a literal.

  bool is_none() const { return argument_.get_if<None>() != nullptr; }
  bool is_list() const { return argument_.get_if<ir::Argument::List>() != nullptr; }
  bool is_value() const { return argument_.get_if<ir::Id>() != nullptr; }
  bool is_tensor() const;
  bool is_real() const;  // A floating-point number, whenever it is known.
  bool is_flag() const;  // A boolean, likewise.

  /// For a number, as far as the ranges of the dynamic sizes tell.
  bool may_be_negative() const;

  /// 0 or 1 for a boolean, on which the stock runtime does no arithmetic, and otherwise itself.
  Term as_number() const;

  // Literals. A number that is known only at run time is refused.
  std::optional<int64_t> known_integer() const;
  int64_t any_integer() const;
  int64_t integer() const;  // Far enough from overflow to add up, negate or double.
  double real() const;
  bool flag() const { return real() != 0; }
  std::string text() const;
  DType as_dtype() const;

  /// None gives no items, and anything else that is not a list gives itself.
  List items() const;
  std::vector<int64_t> integers() const;

  // Tensors. A `dim` may count from the end.
  DType dtype() const;
  int64_t rank() const;
  Tensor type() const;              // For promotion: it has the dtype and the rank, but sizes of 1.
  int64_t wrap(int64_t dim) const;  // From 0.
  Term size(int64_t dim) const;     // A literal if it is static.
  int64_t largest_size(int64_t dim) const;
  bool may_have_size(int64_t dim, int64_t size) const;
  List sizes() const;
  Term numel() const;
  bool has_sizes(const List& sizes) const;  // As far as can be told now.

  /// Calls an operator on this and `rest`, in schema order; those left out take their defaults. It
  /// may be one that is itself decomposed. "sin" stands for "aten.sin.default", and
  /// "sum.dim_IntList" for "aten.sum.dim_IntList". Several results come as a list.
  Term op(std::string_view name, const List& rest = {}) const;

  // These add no node if they change nothing.
  Term to(DType dtype) const;
  Term reshape(const List& sizes) const;
  Term expand(const List& sizes) const;
  Term permute(const std::vector<int64_t>& dims) const;
  Term transpose(int64_t a, int64_t b) const;
  Term unsqueeze(int64_t dim) const;
  Term slice(int64_t dim, const Term& start, const Term& end, int64_t step = 1) const;

 private:
  Lowering* lowering_ = nullptr;
  ir::Argument argument_;
};

// With a tensor on either side these are PyTorch's operators. On numbers they are Python's, and are
// worked out at once if both are literals.
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator-(const Term& x);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term floor_divide(const Term& a, const Term& b);

/// Calls "executorch_prim.NAME.Scalar". With only literals, it gives a literal and adds no node.
Term call_prim(std::string_view name, const Term::List& numbers);

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline Term or_else(const Term& term, const Term& other) { return term.is_none() ? other : term; }
Term::List joined(Term::List front, const Term::List& back);
Term product_of(const Term::List& numbers);

/// An item of a list or a shape whose length the model's file decides. Throws if there is none.
template <class Range>
auto&& item_of(Range&& range, size_t index) {
  require(index < range.size(), "an argument has too few items or dimensions");
  return range[index];
}

/// The count of a loop that adds nodes each time round, where a file chooses that count. Throws if
/// it is past the limit.
int64_t unrolled(int64_t count);

/// Adds the operations of a loop's body, given its parameters, and returns its outputs.
using Body = std::function<Term::List(const Term::List& parameters)>;

/// One call of an operator that is being decomposed.
class Site {
 public:
  Site(Lowering& lowering, Term::List arguments, const TensorType* declared, int64_t count = 0)
      : lowering_(&lowering),
        arguments_(std::move(arguments)),
        declared_(declared),
        count_(count) {}

  /// Arguments, by their position in the rule's parameters, with defaults filled in.
  const Term& operator[](size_t index) const { return arguments_.at(index); }
  const Term::List& arguments() const { return arguments_; }

  /// The dtype that the export gave the first result, if this call is a node of the graph.
  std::optional<DType> declared_dtype() const {
    return declared_ != nullptr ? std::optional(declared_->dtype) : std::nullopt;
  }

  /// Likewise, its sizes on the example inputs.
  std::optional<Dims> declared_sizes() const {
    return declared_ != nullptr ? std::optional(largest_sizes(*declared_)) : std::nullopt;
  }
  /// Likewise, how many results the export gave it.
  std::optional<int64_t> declared_count() const {
    return count_ > 0 ? std::optional(count_) : std::nullopt;
  }

  /// Like Term::op, for an operator whose first argument is no tensor.
  Term call(std::string_view name, const Term::List& arguments) const;

  /// Adds a node for an operator of the table, passing over any rule for it. The arguments are
  /// those of its signature. `dtypes` has one entry per result, and is needed where the arguments
  /// do not decide the dtype or the count: for factories, casts and splits.
  Term emit(std::string_view name, const Term::List& arguments,
            const std::vector<DType>& dtypes = {}) const;

  /// Whether the target wants this operator whole. `name` is as in a program.
  bool keeps(std::string_view name) const;

  /// Whether a layer in training mode is meant, and not a forgotten `eval()`.
  bool allows_training() const;

  /// Replaces `carried` with `step(carried)` while `test(carried)` holds. Their types cannot
  /// change.
  Term::List loop(const Term::List& carried, const Body& test, const Body& step) const;
  /// `step` takes the carried values and a slice of each stack. It gives the next carried values,
  /// and then slices, which are stacked. The stacks cannot be empty.
  Term::List scan(const Term::List& carried, const Term::List& stacks, const Body& step) const;

  /// Fails a call of the program, with the text `rule`, unless that number holds.
  void require_that(const Term& holds, const char* rule) const;

  Term constant(const Tensor& tensor) const;
  Term full(const Term::List& sizes, const Term& value, DType dtype) const;
  Term arange(const Term& end, DType dtype = DType::Int64) const;

 private:
  Lowering* lowering_;
  Term::List arguments_;
  const TensorType* declared_;
  int64_t count_;
};

}  // namespace etlens::compiler
