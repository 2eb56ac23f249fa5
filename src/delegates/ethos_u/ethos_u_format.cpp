#include <etlens/delegates/ethos_u/ethos_u_format.h>

namespace etlens::ethos_u {
namespace {

// A block's header: its name, padded with zeros; its length (u32); and whether its data is only the
// key of an entry in a .ptd.
constexpr uint64_t kNameSize = 16;
constexpr uint64_t kExternalFlagAt = 20;
constexpr uint64_t kHeaderSize = 32;
constexpr uint64_t kAlignment = 16;

void describe_block(std::string_view name, const Bytes& data, Payload& payload) {
  if (name == "cmd_data") payload.sections.push_back({"commands", data});
  if (name == "weight_data") payload.sections.push_back({"weights", data});
  if (name == "persistent_init") payload.sections.push_back({"initial state", data});
  if (name == "scratch_size")
    payload.memory.push_back({"scratch memory", data.read<uint32_t>(0, "its scratch size")});
  if (name == "persistent_size")
    payload.memory.push_back({"state", data.read<uint32_t>(0, "its state's size"), true});
}

class EthosUFormat final : public ClosedFormat {
 public:
  EthosUFormat()
      : ClosedFormat({.backend = "EthosUBackend",
                      .name = "Ethos-U",
                      .may_use_half_precision = false,
                      .packs_weights = false,
                      .fallback_advice = "With logging at INFO, EthosUPartitioner lists each node "
                                         "that it rejected, and why. It takes only quantized ones.",
                      .quantization_advice = "Give those layers a configuration in EthosUQuantizer "
                                             "too, as the NPU runs no layer in float."}) {}

 private:
  void describe(const Bytes& blob, Payload& payload) const override {
    require(blob.has_at(0, "vela_bin_stream"), "damaged: it does not start as Vela's blobs do");
    for (uint64_t at = 0; !blob.has_at(at, "vela_end_stream");) {
      const Bytes header = blob.slice(at, kHeaderSize, "a block's header");
      const std::string_view name = header.text().substr(0, kNameSize);
      const Bytes data =
          blob.slice(at + kHeaderSize, header.read<uint32_t>(kNameSize, "a block"), "a block");
      if (header.read<uint8_t>(kExternalFlagAt, "a block") == 0)
        describe_block(name.substr(0, name.find('\0')), data, payload);
      at += kHeaderSize + align_up<uint64_t>(data.size(), kAlignment);
    }
  }
};

}  // namespace

std::unique_ptr<const DelegateFormat> make_format() { return std::make_unique<EthosUFormat>(); }

}  // namespace etlens::ethos_u
