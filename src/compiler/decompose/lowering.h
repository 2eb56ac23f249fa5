// Builds a function of the IR, and works out the type of each new value.
#pragma once

#include <functional>

#include <etlens/compiler/decompose/term.h>
#include <etlens/ir/function.h>
#include <etlens/ops/operator_table.h>
#include <etlens/targets/targets.h>

namespace etlens::compiler {

struct CallExample;
struct Rule;
class Rules;

/// Throws if the term is no value.
ir::Id id_of(const Term& term);

class Lowering {
 public:
  /// Calls go at the end of the function's body. With a target, they are only of the operators that
  /// can be compiled for it.
  explicit Lowering(ir::Function& function, const OperatorTable& table = OperatorTable::built_in(),
                    const Target* target = nullptr)
      : function_(function), region_(&function.body()), table_(table), target_(target) {}

  /// The exported node for which operations are added from now on.
  void set_source(const Node& node);

  /// Sends new operations to `region`, and returns where they went before.
  ir::Region* redirect(ir::Region* region) { return std::exchange(region_, region); }

  /// Sends new operations to the place before `op`, and gives them its origin.
  void insert_before(ir::Op& op);

  ir::Function& function() { return function_; }
  ir::Symbols& symbols() { return function_.symbols; }
  bool keeps(std::string_view op) const;

  /// A new value, called `stem` or, if that is taken, something like it.
  Term define(std::string_view stem, ir::Type type);
  Term constant(const Tensor& tensor);
  ir::Type& type(const Term& term) { return function_[id_of(term)].type; }

  /// An argument of the source graph, in which `value_of` gives each named value.
  Term term_for(const Argument& argument, const std::function<Term(const std::string&)>& value_of);

  /// The type of a value, or that which a literal number would have.
  ir::Type type_or_literal(const Term& term);

  /// Through the operator's rule, if it has one. `names` is empty for positional arguments.
  Term call(const std::string& op, const Term::List& arguments,
            const std::vector<std::string_view>& names = {},
            const std::vector<const TensorType*>& declared = {});

  /// Calls a node's operator on a term for each of its inputs. `graph` holds the node.
  Term call_node(const Node& node, const Graph& graph, const Term::List& arguments);

  /// See Site::emit.
  Term emit(const std::string& op, const Term::List& arguments,
            const std::vector<DType>& dtypes = {});

  ir::Op& add(ir::Op::Kind kind, const Term::List& arguments);

  /// Throws if a tensor that was defined since the last call has a size without an upper bound.
  void require_bounds();

  /// Gives every size its bound.
  void finish();
  void set_bounds(ir::Id id);

  /// Attention then keeps its heads in one dimension, as a kernel for all of it takes them.
  bool repeats_shared_heads = false;
  bool allows_training = true;        // See Site.
  const Rules* node_rules = nullptr;  // As CompileOptions::rules.

  /// The real and the imaginary parts of the complex tensors that rules have made.
  std::map<ir::Id, std::pair<Term, Term>> complex_parts;

 private:
  const Operator* find_operator(std::string_view op) const;
  Term conformed(const Term& term, const Signature& signature, size_t index, const Term::List& all);
  Term apply(const Rule& rule, Term::List arguments,
             const std::vector<const TensorType*>& declared);
  Term call_complex(const std::string& op, const Term::List& arguments,
                    const std::vector<std::string_view>& names,
                    const std::vector<const TensorType*>& declared);
  Term emit_composite(const Operator& op, const Term::List& arguments, const Term& decomposed);
  std::optional<Term> emit_widened(const Operator& op, const CallExample& example,
                                   Term::List arguments);

  ir::Function& function_;
  ir::Region* region_;
  ir::Op* next_ = nullptr;  // Null for the end of the region.
  const OperatorTable& table_;
  const Target* target_;
  std::shared_ptr<const Origin> origin_;
  std::vector<ir::Id> unchecked_;
  int depth_ = 0;
};

/// Appends the terms that are no lists, in order.
void flatten_terms(const Term& term, Term::List& leaves);

}  // namespace etlens::compiler
