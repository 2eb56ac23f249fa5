#include <etlens/delegates/qnn/qnn_format.h>

namespace etlens::qnn {
namespace {

// The magic, a signature (i64), and the size (u64) of the binary that follows.
constexpr std::string_view kMagic = "\xCD\xAB\x78\x56";
constexpr uint64_t kSizeAt = 12;
constexpr uint64_t kBinaryAt = 20;

class QnnFormat final : public ClosedFormat {
 public:
  QnnFormat()
      : ClosedFormat(
            {.backend = "QnnBackend",
             .name = "Qualcomm",
             .fallback_advice = "With logging at INFO, QnnPartitioner says of each node whether "
                                "the device takes it.",
             .quantization_advice = "Give those layers a configuration in QnnQuantizer too."}) {}

 private:
  void describe(const Bytes& blob, Payload& payload) const override {
    if (!blob.has_at(0, kMagic)) return;  // Older ones are the bare binary.
    payload.sections.push_back(
        {"context binaries",
         blob.slice(kBinaryAt, blob.read<uint64_t>(kSizeAt, "its header"), "its context binary")});
  }
};

}  // namespace

std::unique_ptr<const DelegateFormat> make_format() { return std::make_unique<QnnFormat>(); }

}  // namespace etlens::qnn
