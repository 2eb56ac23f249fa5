#include <etlens/runtime/tuning/epilogue.h>
#include <etlens/runtime/tuning/spelled_activations.h>

namespace etlens::tuning {
namespace {

class EpilogueAbsorber {
 public:
  EpilogueAbsorber(Draft& draft, Task& layer)
      : draft_(draft), layer_(layer), current_(layer.result()) {}

  Epilogue run(bool is_convolution, bool takes_bias) && {
    if (is_convolution) absorb_batch_norm();
    if (takes_bias) absorb_bias();
    absorb_residual();
    absorb_activation();
    return std::move(epilogue_);
  }

 private:
  // Elementwise operators do not mind a reshape, so it is stepped over and left in place.
  Task* next() {
    Task* user = draft_.only_user(current_);
    while (user != nullptr && user->is(kReshape) && draft_.is_float32(user->result())) {
      current_ = user->result();
      user = draft_.only_user(current_);
    }
    const bool keeps_type = user != nullptr && user->op != nullptr && !user->results.empty() &&
                            draft_.is_float32(user->result()) &&
                            draft_.sizes(user->result()) == draft_.sizes(current_);
    return keeps_type ? user : nullptr;
  }

  void absorb(Task& task) { draft_.bypass(task, current_, {Fate::Kind::Fused, layer_.origin}); }

  // What the next task adds to the current value.
  std::optional<ValueId> addend_of(const Task* add) const {
    if (add == nullptr || !add->is("aten::add.out") ||
        draft_.known_number(add->arguments[2]) != 1) {
      return std::nullopt;
    }
    const ValueId other = add->arguments[add->arguments[0] == current_ ? 1 : 0];
    return draft_.is_float32(other) ? std::optional(other) : std::nullopt;
  }

  // One number per channel: the constant's, or `fallback` for an absent one.
  std::optional<std::vector<double>> channel_numbers(ValueId id, int64_t channels,
                                                     double fallback) {
    if (draft_.is_absent(id)) return std::vector<double>(channels, fallback);
    const Tensor* tensor = draft_.constant(id);
    if (tensor == nullptr || tensor->sizes != Dims{channels}) return std::nullopt;
    return tensor->to_doubles();
  }

  void absorb_batch_norm() {
    Task* norm = next();
    if (norm == nullptr || !norm->is("aten::_native_batch_norm_legit_no_training.out") ||
        current_ != layer_.result() || norm->arguments[0] != current_) {
      return;
    }
    for (const ValueId extra : {norm->results[1], norm->results[2]}) {
      if (!draft_.users(extra).empty() || draft_.is_pinned(extra)) return;
    }
    const int64_t channels = draft_.sizes(current_)[1];
    const auto weight = channel_numbers(norm->arguments[1], channels, 1);
    const auto bias = channel_numbers(norm->arguments[2], channels, 0);
    const auto mean = channel_numbers(norm->arguments[3], channels, NAN);
    const auto variance = channel_numbers(norm->arguments[4], channels, NAN);
    const auto epsilon = draft_.known_number(norm->arguments[6]);
    if (!weight || !bias || !mean || !variance || !epsilon) return;

    ChannelAffine affine;
    for (int64_t c = 0; c < channels; ++c) {
      affine.scale.push_back((*weight)[c] / std::sqrt((*variance)[c] + *epsilon));
      affine.shift.push_back((*bias)[c] - (*mean)[c] * affine.scale.back());
      if (!std::isfinite(affine.shift.back())) return;  // Let the norm make its own NaNs.
    }
    epilogue_.batch_norm = std::move(affine);
    absorb(*norm);
  }

  void absorb_bias() {
    Task* add = next();
    const auto addend = addend_of(add);
    const Tensor* bias = addend ? draft_.constant(*addend) : nullptr;
    const int64_t columns = draft_.sizes(layer_.result()).back();
    if (bias == nullptr || bias->sizes != Dims{columns} ||
        draft_.sizes(current_).back() != columns) {
      return;
    }
    epilogue_.bias = *bias;
    absorb(*add);
  }

  void absorb_residual() {
    Task* add = next();
    const auto addend = addend_of(add);
    if (!addend || draft_.is_mutable(*addend) || !draft_.is_static(*addend) ||
        !draft_.is_static(layer_.result()) || draft_.sizes(*addend) != draft_.sizes(current_)) {
      return;
    }
    // It must exist by the time that the layer runs.
    const Task* maker = draft_.producer(*addend);
    const std::vector<ValueId>& inputs = draft_.method().inputs;
    const bool is_ready =
        maker != nullptr ? maker->origin < layer_.origin
                         : draft_.is_known(*addend) ||
                               std::find(inputs.begin(), inputs.end(), *addend) != inputs.end();
    if (!is_ready) return;
    epilogue_.residual = addend;
    draft_.add_argument(layer_, *addend);  // Or it would go with its last user.
    absorb(*add);
  }

  bool absorb_clamp(const Task& task) {
    std::optional<double> bounds[2] = {0.0, INFINITY};
    if (task.is("aten::hardtanh.out") || task.is("aten::clamp.out")) {
      for (size_t i = 0; i < 2; ++i) {
        const ValueId id = task.arguments[i + 1];
        bounds[i] =
            draft_.is_absent(id) ? (i == 0 ? -INFINITY : INFINITY) : draft_.known_number(id);
      }
    } else if (!task.is("aten::relu.out")) {
      return false;
    }
    if (!bounds[0] || !bounds[1] || !(*bounds[0] <= *bounds[1])) return false;
    epilogue_.activation = Activation::Clamp;
    epilogue_.min = *bounds[0];
    epilogue_.max = *bounds[1];
    return true;
  }

  bool absorb_gelu(const Task& task) {
    if (!task.is("aten::gelu.out")) return false;
    const Operand approximation = draft_.operand(task.arguments[1]);
    const auto* name = std::get_if<std::string>(&approximation);
    if (name == nullptr || (*name != "none" && *name != "tanh")) return false;
    epilogue_.activation = *name == "tanh" ? Activation::GeluTanh : Activation::Gelu;
    return true;
  }

  void absorb_spelled_activation() {
    if (const auto found = find_spelled_activation(draft_, current_)) {
      epilogue_.activation = found->activation;
      absorb(*found->last);
    }
  }

  void absorb_activation() {
    Task* task = next();
    if (task == nullptr) return absorb_spelled_activation();
    if (task->arguments[0] == current_ && (absorb_clamp(*task) || absorb_gelu(*task))) {
      absorb(*task);
    }
  }

  Draft& draft_;
  Task& layer_;
  ValueId current_;  // The layer's result, or a reshape of it.
  Epilogue epilogue_;
};

}  // namespace

Epilogue absorb_epilogue(Draft& draft, Task& layer, bool is_convolution, bool takes_bias) {
  return EpilogueAbsorber(draft, layer).run(is_convolution, takes_bias);
}

}  // namespace etlens::tuning
