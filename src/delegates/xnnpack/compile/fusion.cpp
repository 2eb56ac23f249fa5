#include <cmath>

#include <etlens/delegates/xnnpack/compile/fusion.h>
#include <etlens/delegates/xnnpack/compile/quantization_rules.h>

namespace etlens::xnnpack {
namespace {

bool takes_clamp(Kind kind) {
  using enum Kind;
  return facts_of(kind).has_filter() || kind == Add || kind == Subtract || kind == Multiply ||
         kind == AveragePooling || kind == MaxPooling;
}

class NeighbourFuser {
 public:
  NeighbourFuser(const ir::Function& function, const ir::Op& op, SelectedNode& node)
      : function_(function), op_(op), node_(node), kind_(node.layer.kind) {}

  void run() {
    if (takes_clamp(kind_)) fuse_clamp();
    if (facts_of(kind_).has_filter()) {
      weight_ = quantized_weight(function_, op_.operand(1), is_transposed() ? 1 : 0);
    }
    if (fuse_static() || !facts_of(kind_).has_filter()) return;
    if (weight_) return fuse_integer_filter();
    read_float_filter();
    if (kind_ != Kind::FullyConnected && !is_transposed()) fuse_padding();
  }

 private:
  bool is_transposed() const { return kind_ == Kind::TransposedConvolution; }

  // A call in another partition runs apart.
  ir::Op* only_user() const {
    ir::Op* user = function_.only_user(node_.result);
    return user != nullptr && user->partition == op_.partition ? user : nullptr;
  }

  void fuse_after(ir::Op& op) {
    node_.after.push_back(&op);
    node_.result = op.result();
  }

  void fuse_clamp() {
    ir::Op* user = only_user();
    if (user == nullptr) return;
    node_.layer.clamp = clamp_range(function_, *user);
    if (node_.layer.clamp) fuse_after(*user);
  }

  void fuse_padding() {
    ir::Op* pad = function_.producer(node_.inputs[0]);
    if (pad == nullptr || function_.only_user(pad->result()) == nullptr ||
        !pad->is("aten::constant_pad_nd.out") || function_.known_number(pad->arguments[2]) != 0) {
      return;
    }
    const size_t most = 2 * (function_.type(pad->result()).rank() - 2);
    const std::optional<Dims> amounts = pad->arguments[1].integers();
    if (!amounts || amounts->size() > most || !select_node(function_, *pad).node) return;
    constexpr WindowNumber kSides[] = {kPadLeft, kPadRight, kPadTop, kPadBottom};
    for (size_t i = 0; i < amounts->size(); ++i) node_.layer.numbers[kSides[i]] += (*amounts)[i];
    node_.before.push_back(pad);
    node_.inputs = {pad->operand(0)};
  }

  // A layer in float32 can keep a weight in float16.
  void read_float_filter() {
    ir::Op* cast = function_.producer(op_.arguments[1]);
    const Tensor* filter = function_.constant(op_.arguments[1]);
    if (cast != nullptr && cast->op->traits.is(Family::Cast)) {
      filter = function_.constant(cast->arguments[0]);
      if (filter == nullptr || filter->dtype != DType::Float16) return;
      node_.before = {cast};
    }
    if (filter != nullptr) node_.filter = *filter;
  }

  void use_weight(Precision precision) {
    node_.precision = precision;
    if (!weight_) return;
    node_.before.insert(node_.before.end(), weight_->calls.begin(), weight_->calls.end());
    node_.filter = std::move(*weight_);
  }

  void fuse_integer_filter() {
    constexpr int64_t kGroupMultiple = 32;
    const bool is_linear = kind_ == Kind::FullyConnected;
    const int64_t width = weight_->integers.sizes[1];
    const bool has_usable_groups =
        weight_->group_count == 1 ||
        (weight_->fits_4_bits && width % (weight_->group_count * kGroupMultiple) == 0);
    const auto input = dynamic_quantization(function_, node_.inputs[0]);
    if (input && has_usable_groups && has_dynamic_form(kind_)) {
      node_.inputs = {input->source};
      node_.before = input->calls;
      use_weight(Precision::Dynamic);
    } else if (is_linear && weight_->group_count == 1 && function_.is_float32(node_.result) &&
               op_.arguments[2].is_none()) {  // XNNPACK would multiply a bias by the scales.
      use_weight(Precision::WeightOnly);
    }
  }

  // A conversion between float32 and int8.
  bool converts(const ir::Op* op, std::string_view name) const {
    return op != nullptr && op->is(name) && is_plain_conversion(function_, *op) &&
           function_.type(name == kQuantize ? op->result() : op->operand(0)).dtype == DType::Int8;
  }

  bool fuse_static() {
    ir::Op* quantize = only_user();
    if (!converts(quantize, kQuantize)) return false;
    std::vector<ir::Op*> calls;
    std::vector<ir::Id> integers;
    std::vector<PerTensor> inputs;
    for (const ir::Id id : node_.inputs) {
      ir::Op* dequantize = function_.producer(id);
      if (!converts(dequantize, kDequantize)) return false;
      if (std::ranges::count(calls, dequantize) == 0) calls.push_back(dequantize);
      inputs.push_back(
          *per_tensor_of(function_.type(integers.emplace_back(dequantize->operand(0)))));
    }
    if (!has_integer_kernel(inputs, *per_tensor_of(function_.type(quantize->result()))))
      return false;
    node_.inputs = std::move(integers);
    node_.before = std::move(calls);
    fuse_after(*quantize);
    use_weight(Precision::Static);
    return true;
  }

  // The kernels hold the ratios of the scales in fixed point, and so limit them.
  bool has_integer_kernel(const std::vector<PerTensor>& inputs, const PerTensor& result) const {
    const auto is_within = [&](double scale, double least) {
      return scale / result.scale >= least && scale / result.scale < 255;
    };
    const auto all_inputs = [&](const auto& holds) { return std::ranges::all_of(inputs, holds); };
    using enum Kind;
    if (facts_of(kind_).has_filter()) return fits_integer_product(inputs[0].scale, is_within);
    switch (kind_) {
      case Add:
      case Subtract:
      case GlobalAveragePooling:
        return all_inputs([&](const PerTensor& x) { return is_within(x.scale, 0x1p-7); });
      case Multiply:
        return is_within(double{inputs[0].scale} * inputs[1].scale, 0x1p-15);
      default:
        return integer_form_of(kind_) == IntegerForm::Kind::Activation ||
               (integer_form_of(kind_) == IntegerForm::Kind::SameRange &&
                all_inputs([&](const PerTensor& x) { return x == result; }));
    }
  }

  // The bias is stored in 32 bits, in steps of the input's scale times the channel's.
  template <class IsWithin>
  bool fits_integer_product(double input_scale, const IsWithin& is_within) const {
    if (!weight_ || weight_->group_count != 1) return false;
    if (is_transposed() && node_.layer.numbers[kGroups] != 1) return false;
    const Tensor* stored = function_.constant(op_.arguments[2]);
    const std::vector<double> bias =
        stored != nullptr ? stored->to_doubles() : std::vector<double>();
    for (size_t c = 0; c < weight_->scales.size(); ++c) {
      const double step = input_scale * weight_->scales[c];
      if (!is_within(step, 0x1p-31) || step < 0x1p-120) return false;
      if (!bias.empty() && !(std::abs(bias[c] / step) < 0x1p30)) return false;
    }
    return true;
  }

  const ir::Function& function_;
  const ir::Op& op_;
  SelectedNode& node_;
  Kind kind_;
  std::optional<QuantizedWeight> weight_;
};

}  // namespace

void fuse_neighbours(const ir::Function& function, const ir::Op& op, SelectedNode& node) {
  NeighbourFuser(function, op, node).run();
}

}  // namespace etlens::xnnpack
