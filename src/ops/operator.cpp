#include <etlens/ops/operator.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/ops/tuned/halves.h>

namespace etlens {

std::string Operator::graph_name() const {
  OpName parsed(name);
  if (!graph_overload.empty()) parsed.overload = graph_overload;
  return parsed.in_graph();
}

void invoke(const Operator& op, const Call& call, Kernels kernels, Arithmetic arithmetic) {
  call.workspace().release();
  if (op.shape != nullptr) op.shape(call);
  if (op.complex != nullptr &&
      (is_complex(call.tensor(0).dtype) || is_complex(call.result().dtype))) {
    return op.complex(call);
  }
  if (arithmetic == Arithmetic::Stock && op.stock != nullptr && op.stock(call)) return;
  if (kernels == Kernels::Tuned && op.tuned != nullptr &&
      (op.tuned(call) || tuned::run_in_float32(op, call))) {
    return;
  }
  if (kernels == Kernels::Tuned && op.view != nullptr) {
    return tuned::copy(call.workspace(), call.result(), op.view(call));
  }
  op.kernel(call);
}

Signature::Signature(std::string_view text) {
  const size_t arrow = text.rfind("-> ");
  require(arrow != std::string_view::npos, "the signature \"{}\" has no results", text);
  // Words come in pairs of a type and a name, and a default holds no space.
  const std::vector<std::string_view> words = split(text.substr(0, arrow), ' ');
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    std::string_view word = words[i + 1];
    if (word.ends_with(',')) word.remove_suffix(1);
    const size_t equals = std::min(word.find('='), word.size());
    parameters.push_back(
        {words[i], word.substr(0, equals), word.substr(std::min(equals + 1, word.size()))});
  }
  const std::string_view returned = text.substr(arrow + 3);
  result_count = split(returned, ',').size();
  if (returned == "Tensor[]") results = Results::TensorList;
  if (returned == "self") results = Results::Self;
  if (returned == "Scalar") results = Results::Scalar;
  if (returned == "alias") results = Results::Alias;
}

}  // namespace etlens
