// The table of decompositions.
//
// An operator of the stock runtime needs no rule. Its arguments are matched by name, those that its
// `out` form lacks (dtype, device and so on) are dropped, and a number in a tensor's place becomes
// a constant. A rule for such an operator takes precedence, and reaches it through `Site::emit`.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>

#include <etlens/compiler/decompose/term.h>
#include <etlens/ops/operator.h>

namespace etlens::compiler {

struct Rule {
  using Decompose = std::function<Term(const Site&)>;

  /// As in a graph, or in Term::op's short form. Several, with spaces between, share the rule.
  std::string ops;
  /// PyTorch's names, in its order, with defaults in Python but without spaces:
  /// "input, weight, bias=None, stride=[1,1]". Arguments of other names are ignored.
  std::string_view parameters;
  /// Gives the result, or a list of them. The caller converts each to its declared dtype. To refuse
  /// a case, `fail` with the reason.
  Decompose decompose;
  /// Floating tensors that are narrower are converted to it first.
  std::optional<DType> least_precision = {};

  /// They have no types.
  std::vector<Signature::Parameter> parsed_parameters() const;
};

class Rules {
 public:
  using Entries = std::map<std::string, Rule, std::less<>>;

  static const Rules& built_in();

  void add(std::initializer_list<Rule> rules) { add_to(rules_, rules); }

  /// For rules of several arithmetic steps, which could overflow or round each step in half
  /// precision. They are given float32 in its place.
  void add_in_float32(std::initializer_list<Rule> rules) { add_in(DType::Float32, rules); }
  /// Likewise for series and eliminations, which lose digits. An integer first argument is
  /// converted too.
  void add_in_float64(std::initializer_list<Rule> rules) { add_in(DType::Float64, rules); }
  /// For calls that have a complex argument. They never reach the other rules.
  void add_complex(std::initializer_list<Rule> rules) { add_to(complex_rules_, rules); }

  /// Null if there is none.
  const Rule* find(std::string_view op, bool is_complex = false) const;

  const Entries& entries(bool are_complex = false) const {
    return are_complex ? complex_rules_ : rules_;
  }

 private:
  static void add_to(Entries& entries, std::initializer_list<Rule> rules);
  void add_in(DType precision, std::initializer_list<Rule> rules);

  Entries rules_;
  Entries complex_rules_;
};

/// The built-in rules. Each function adds those of one file.
namespace decompositions {
void add_scalar_rules(Rules& rules);  // Sizes, assertions and edge operators.

// tensor/: views, copies, factories, indexing and math.
void add_view_rules(Rules& rules);
void add_piece_rules(Rules& rules);
void add_factory_rules(Rules& rules);
void add_indexing_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_function_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_running_rules(Rules& rules);
void add_product_rules(Rules& rules);
void add_einsum_rules(Rules& rules);
void add_order_rules(Rules& rules);
void add_random_rules(Rules& rules);
void add_special_rules(Rules& rules);
void add_linalg_rules(Rules& rules);

// complex/
void add_complex_rules(Rules& rules);
void add_fourier_rules(Rules& rules);

// nn/: what torch.nn's layers call.
void add_activation_rules(Rules& rules);
void add_attention_rules(Rules& rules);
void add_convolution_rules(Rules& rules);
void add_detection_rules(Rules& rules);
void add_gradient_rules(Rules& rules);
void add_linear_rules(Rules& rules);
void add_loss_rules(Rules& rules);
void add_norm_rules(Rules& rules);
void add_padding_rules(Rules& rules);
void add_pooling_rules(Rules& rules);
void add_quantization_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);
void add_resampling_rules(Rules& rules);
}  // namespace decompositions

}  // namespace etlens::compiler
