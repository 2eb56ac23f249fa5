#include <etlens/delegates/tosa/operators.h>
#include <etlens/delegates/tosa/tosa_format.h>
#include <etlens/delegates/tosa/tosa_payload.h>

namespace etlens::tosa {
namespace {

DelegateFacts tosa_facts() {
  DelegateFacts facts{
      .backend = "TOSABackend",
      .name = "TOSA",
      .may_use_half_precision = false,
      .can_run = true,
      .spells_out_keys = true,
      .lacks_debug_handles = true,
      .packs_weights = false,
      .fallback_advice =
          "With logging at INFO, TOSAPartitioner lists each node that it rejected, and why.",
      .quantization_advice = "Give those layers a configuration in TOSAQuantizer too."};
  for (const OperatorFacts& op : known_operators()) facts.kinds.push_back(&op);
  return facts;
}

class TosaFormat final : public DelegateFormat {
 public:
  TosaFormat() : DelegateFormat(tosa_facts()) {}

  std::unique_ptr<const Payload> read(const Delegate& delegate) const override {
    return read_payload(*this, delegate.blob);
  }
};

}  // namespace

std::unique_ptr<const DelegateFormat> make_format() { return std::make_unique<TosaFormat>(); }

}  // namespace etlens::tosa
