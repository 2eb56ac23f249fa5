// A payload that is a list of calls, as a graph is. Operators that are not ATen's have rules.
//
// It is compiled anew for each set of input sizes, so its arithmetic on sizes is on literals.
#pragma once

#include <etlens/delegates/delegate_format.h>

namespace etlens {

class GraphPayload : public Payload {
 public:
  Model graph_for(const NamedData& named_data, std::span<const Value> call_inputs,
                  bool keeps_layers) const override;
  /// As it is stored, in any layout, and as levels if it is quantized.
  LayerConstant constant_of(size_t layer, size_t position,
                            const NamedData& named_data) const override;
  std::optional<ExtractedLayer> extract_layers(
      std::span<const size_t> chosen, const std::function<Tensor(size_t)>& tensor_of) const final;

 protected:
  GraphPayload(const DelegateFormat& its_format, const compiler::Rules* its_rules);

  /// These return an argument that names the value.
  Argument add_tensor(PayloadValue value);
  Argument add_number();
  static Argument reference_to(size_t value);
  /// Throws for a literal or a list.
  static size_t value_in(const Argument& reference);
  static std::vector<size_t> values_in(std::span<const Argument> arguments);

  /// A call that gives a tensor becomes a layer, and this returns whether it did. A kind that has
  /// a filter takes its input, filter and bias from the arguments at `positions`.
  bool add_call(Node call, const LayerKind& kind, std::array<size_t, 3> positions = {0, 1, 2});
  /// Once all calls, inputs and outputs are there. Throws unless each value is given before it is
  /// read, and only once.
  void finish();

  /// Some layers as a blob of their own.
  struct Part {
    std::vector<size_t> calls;
    std::vector<size_t> inputs;
    size_t output = 0;
    std::map<size_t, Dims> sizes;  // Of each value that the calls name.
  };
  virtual Bytes write(const Part& part) const = 0;
  /// `stored` has the constant's bytes. By default they are its elements, in row-major order.
  virtual Tensor decode(size_t value, const Bytes& stored) const;

  std::vector<Node> calls_;

 private:
  std::vector<size_t> call_of_layer_;
};

/// The format of a backend whose calls are mostly ATen's own.
class AtenFormat : public DelegateFormat {
 public:
  /// `its_facts.kinds` need have only its fused operators.
  explicit AtenFormat(DelegateFacts its_facts);
  /// By an operator's base name. Never null.
  const LayerKind* kind_named(std::string_view name) const override;
};

}  // namespace etlens
