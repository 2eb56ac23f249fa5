#include <deque>

#include <etlens/core/os/machine.h>
#include <etlens/core/overloaded.h>
#include <etlens/ops/evaluate.h>

namespace etlens {
namespace {

// The slots of one call.
class Frame {
 public:
  Frame(const Operator& op, const std::vector<Operand>& operands,
        std::vector<ResultRequest> requests, Workspace* workspace)
      : signature_(op.signature),
        requests_(std::move(requests)),
        workspace_(workspace != nullptr ? workspace : &own_workspace_.emplace()) {
    require(operands.size() == signature_.parameters.size(), "{} takes {} arguments, not {}",
            op.name, signature_.parameters.size(), operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto* tensor = std::get_if<Tensor>(&operands[i]);
      const bool is_copied =
          signature_.parameters[i].is_mutated() && tensor != nullptr && tensor->has_data();
      const bool is_table = op.is_lookup && i == 0 && tensor != nullptr;
      arguments_.push_back(is_table ? add_as_it_lies(*tensor)
                                    : add(is_copied ? Operand(tensor->clone()) : operands[i]));
      arguments_.back()->is_writable = is_copied;
    }
    if (signature_.results == Signature::Results::Self) {
      results_ = {arguments_.front()};
      return;
    }
    if (signature_.results != Signature::Results::TensorList) {
      requests_.resize(signature_.result_count);
    }
    for (const ResultRequest& request : requests_) {
      results_.push_back(&slots_.emplace_back(
          Slot{Tensor{request.dtype.value_or(DType::Float32)},
               request.dtype ? Sizing::InferredSizes : Sizing::Inferred, /*is_writable=*/true}));
    }
  }

  Call call() { return {arguments_, results_, *workspace_}; }

  void allocate_results() {
    if (!signature_.has_out_tensors()) return;
    for (size_t i = 0; i < results_.size(); ++i) {
      auto& tensor = std::get<Tensor>(results_[i]->content);
      tensor = Tensor::zeros(tensor.dtype, tensor.sizes);
      os::prefer_huge_pages({tensor.data, tensor.nbytes()});
      const Dims& order = requests_[i].dim_order;
      if (!order.empty()) tensor.strides = dense_strides(tensor.sizes, order);
      results_[i]->sizing = Sizing::Fixed;
    }
  }

  std::vector<Value> values() const {
    Slot::List returned = results_;
    for (Slot* argument : arguments_) {
      if (argument->is_writable && (results_.empty() || argument != results_[0])) {
        returned.push_back(argument);
      }
    }
    std::vector<Value> values;
    for (const Slot* slot : returned) values.push_back(value_of(*slot));
    return values;
  }

 private:
  Slot* add_as_it_lies(const Tensor& tensor) {
    Slot& slot = slots_.emplace_back();
    slot.content = tensor;
    slot.capacity = tensor.span_bytes();
    slot.dim_order = identity_order(tensor.rank());
    return &slot;
  }

  Slot* add(const Operand& operand) {
    if (const auto* tensor = std::get_if<Tensor>(&operand)) return add_as_it_lies(aligned(*tensor));
    Slot& slot = slots_.emplace_back();
    match(
        operand,
        [&](const std::vector<int64_t>& integers) {
          auto& list = slot.content.emplace<Slot::List>();
          for (const int64_t integer : integers) list.push_back(add(integer));
        },
        [&](const std::vector<std::optional<Tensor>>& tensors) {
          auto& list = slot.content.emplace<Slot::List>();
          for (const auto& tensor : tensors) list.push_back(tensor ? add(*tensor) : nullptr);
        },
        [&](const auto& value) { slot.content = value; });
    return &slot;
  }

  Signature signature_;
  std::vector<ResultRequest> requests_;
  std::optional<Workspace> own_workspace_;
  Workspace* workspace_;
  std::deque<Slot> slots_;
  Slot::List arguments_;
  Slot::List results_;
};

}  // namespace

Tensor aligned(const Tensor& tensor) {
  if (reinterpret_cast<uintptr_t>(tensor.data) % size_of(tensor.dtype) == 0) return tensor;
  return Tensor::view(tensor.dtype, tensor.sizes, tensor.strides,
                      Bytes::copy_of(tensor.data, tensor.span_bytes()));
}

std::vector<Value> evaluate(const Operator& op, const std::vector<Operand>& operands,
                            const Evaluation& how) {
  Frame frame(op, operands, how.results, how.workspace);
  if (op.shape != nullptr) op.shape(frame.call());
  frame.allocate_results();
  invoke(op, frame.call(), how.kernels, how.arithmetic);
  return frame.values();
}

std::vector<Tensor> infer_results(const Operator& op, const std::vector<Operand>& operands,
                                  const std::vector<ResultRequest>& requests) {
  require(op.shape != nullptr, "{} gives no tensor", op.name);
  Frame frame(op, operands, requests, nullptr);
  const Call call = frame.call();
  op.shape(call);
  std::vector<Tensor> results;
  for (size_t i = 0; i < call.result_count(); ++i) {
    results.push_back(Tensor::without_data(call.result(i).dtype, call.result(i).sizes));
  }
  return results;
}

Tensor evaluate_view(const Operator& op, const std::vector<Operand>& operands) {
  require(op.view != nullptr, "{} is not a view", op.name);
  return op.view(Frame(op, operands, {}, nullptr).call());
}

}  // namespace etlens
