#include <etlens/evaluator/node_traits.h>

namespace etlens {

NodeTraits::NodeTraits(const Node& node, const OperatorTable& operators) {
  const Operator& op = operators.describe(node.op);
  static_cast<Traits&>(*this) = op.traits;
  if (is(Family::Scatter) &&
      (number_argument(node, "accumulate") == 1 || node.find_input("reduce") != nullptr)) {
    rounding = Rounding::Accumulating;
  }
  is_unrepeatable = (op.is_random && number_argument(node, "train") != 0) || is_uninitialized ||
                    (indexing != Indexing::None && number_argument(node, "sorted") == 0);
}

std::optional<double> number_argument(const Node& node, std::string_view name) {
  const Argument* argument = node.find_input(name);
  if (argument == nullptr) return std::nullopt;
  if (const auto* real = argument->get_if<double>()) return *real;
  if (const auto* integer = argument->get_if<int64_t>()) return static_cast<double>(*integer);
  if (const auto* flag = argument->get_if<bool>()) return *flag ? 1 : 0;
  return std::nullopt;
}

}  // namespace etlens
