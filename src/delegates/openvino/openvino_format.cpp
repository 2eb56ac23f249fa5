#include <etlens/delegates/openvino/openvino_format.h>

namespace etlens::openvino {
namespace {

// The CPU plugin's blob: this magic, a version (u32), the length (u64) of a line of text, that
// line, and then an offset and a size (u64) for its own data, for the weights and for the model's
// XML.
constexpr std::string_view kCpuMagic = "RR_UPCVO";
constexpr uint64_t kTextLengthAt = 12;
constexpr uint64_t kTextAt = 20;
constexpr std::string_view kSections[] = {"settings", "weights", "graphs"};

class OpenVinoFormat final : public ClosedFormat {
 public:
  OpenVinoFormat()
      : ClosedFormat(
            {.backend = "OpenvinoBackend",
             .name = "OpenVINO",
             .fallback_advice =
                 "OpenvinoPartitioner prints each operator that it does not support.",
             .quantization_advice = "Quantize those layers too, with OpenVINOQuantizer."}) {}

  bool may_use_half_precision(const Delegate& delegate) const override {
    return compile_spec(delegate, "device") != "CPU";
  }

 private:
  void describe(const Bytes& blob, Payload& payload) const override {
    if (!blob.has_at(0, kCpuMagic)) return;  // Each of the other devices has a form of its own.
    const uint64_t start = checked_add(kTextAt, blob.read<uint64_t>(kTextLengthAt, "its header"));
    const Bytes model = blob.slice(start, blob.size() - start, "its model");
    uint64_t at = 0;
    for (const std::string_view name : kSections) {
      payload.sections.push_back(
          {name, model.slice(model.read<uint64_t>(at, "its header"),
                             model.read<uint64_t>(at + 8, "its header"), name)});
      at += 16;
    }
  }
};

}  // namespace

std::unique_ptr<const DelegateFormat> make_format() { return std::make_unique<OpenVinoFormat>(); }

}  // namespace etlens::openvino
