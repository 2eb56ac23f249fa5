#include <etlens/passes/epilogue.h>
#include <etlens/passes/reshapes.h>
#include <etlens/passes/spelled_activations.h>

namespace etlens::ir {
namespace {

class EpilogueAbsorber {
 public:
  EpilogueAbsorber(Function& function, Op& layer)
      : function_(function), layer_(layer), current_(layer.result()) {}

  Epilogue run(bool takes_bias, const std::unordered_set<Id>& computed) && {
    if (takes_bias) absorb_bias();
    absorb_residual(computed);
    absorb_activation();
    return std::move(epilogue_);
  }

 private:
  // Elementwise operators do not mind a reshape, so it is stepped over and left in place.
  Op* next() {
    Op* user = function_.only_user(current_);
    while (user != nullptr && user->is(kReshape) && function_.is_float32(user->result())) {
      current_ = user->result();
      user = function_.only_user(current_);
    }
    const bool keeps_type =
        user != nullptr && user->op != nullptr && !user->results.empty() &&
        function_.is_float32(user->result()) &&
        function_.type(user->result()).rank() == function_.type(current_).rank();
    return keeps_type ? user : nullptr;
  }

  void absorb(Op& op) { function_.bypass(op, current_, {Fate::Kind::Fused, layer_.instruction}); }

  // What the next call adds to the current value.
  std::optional<Id> addend_of(const Op* add) const {
    if (add == nullptr || !add->is("aten::add.out") ||
        function_.known_number(add->arguments[2]) != 1) {
      return std::nullopt;
    }
    const size_t other = add->arguments[0] == current_ ? 1 : 0;
    if (!function_.is_float32(add->arguments[other])) return std::nullopt;
    return add->operand(other);
  }

  void absorb_bias() {
    Op* add = next();
    const auto addend = addend_of(add);
    const Tensor* bias = addend ? function_.constant(*addend) : nullptr;
    const Type& result = function_.type(layer_.result());
    if (bias == nullptr || bias->sizes != Dims{result.bounds.back()} ||
        function_.type(current_).sizes.back() != bias->sizes[0]) {
      return;
    }
    epilogue_.bias = *bias;
    absorb(*add);
  }

  void absorb_residual(const std::unordered_set<Id>& computed) {
    Op* add = next();
    const auto addend = addend_of(add);
    if (!addend || function_.is_mutable(*addend) ||
        (!computed.contains(*addend) && !function_.is_known(*addend))) {
      return;
    }
    const Shape& sizes = function_.type(*addend).sizes;
    if (sizes != function_.type(current_).sizes ||
        !can_reshape(sizes, function_.type(layer_.result()).sizes)) {
      return;
    }
    epilogue_.residual = addend;
    // Without a user it would be removed along with the addition.
    std::vector<Argument> arguments = layer_.arguments;
    arguments.emplace_back(*addend);
    function_.set_arguments(layer_, std::move(arguments));
    absorb(*add);
  }

  bool absorb_clamp(const Op& op) {
    std::optional<double> bounds[2] = {0.0, INFINITY};
    if (op.is("aten::hardtanh.out") || op.is("aten::clamp.out")) {
      for (size_t i = 0; i < 2; ++i) {
        const Argument& bound = op.arguments[i + 1];
        bounds[i] =
            bound.is_none() ? (i == 0 ? -INFINITY : INFINITY) : function_.known_number(bound);
      }
    } else if (!op.is("aten::relu.out")) {
      return false;
    }
    if (!bounds[0] || !bounds[1] || !(*bounds[0] <= *bounds[1])) return false;
    epilogue_.activation = Activation::Clamp;
    epilogue_.min = *bounds[0];
    epilogue_.max = *bounds[1];
    return true;
  }

  bool absorb_gelu(const Op& op) {
    const auto* name = op.is("aten::gelu.out") ? op.arguments[1].get_if<std::string>() : nullptr;
    if (name == nullptr || (*name != "none" && *name != "tanh")) return false;
    epilogue_.activation = *name == "tanh" ? Activation::GeluTanh : Activation::Gelu;
    return true;
  }

  void absorb_activation() {
    if (Op* op = next()) {
      if (op->arguments[0] == current_ && (absorb_clamp(*op) || absorb_gelu(*op))) absorb(*op);
    } else if (const auto found = find_spelled_activation(function_, current_)) {
      epilogue_.activation = found->activation;
      absorb(*found->last);
    }
  }

  Function& function_;
  Op& layer_;
  Id current_;  // The layer's result, or a reshape of it.
  Epilogue epilogue_;
};

}  // namespace

Epilogue absorb_epilogue(Function& function, Op& layer, bool takes_bias,
                         const std::unordered_set<Id>& computed) {
  return EpilogueAbsorber(function, layer).run(takes_bias, computed);
}

}  // namespace etlens::ir
