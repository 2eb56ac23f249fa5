#include <etlens/delegates/vgf/vgf_format.h>

namespace etlens::vgf {
namespace {

// From there on, the header has an offset and a size (u64) for each section.
constexpr uint64_t kSectionsAt = 16;
constexpr std::string_view kSections[] = {"SPIR-V modules", "model sequence", "resources",
                                          "weights"};

class VgfFormat final : public ClosedFormat {
 public:
  VgfFormat()
      : ClosedFormat(
            {.backend = "VgfBackend",
             .name = "VGF",
             .may_use_half_precision = false,
             .fallback_advice =
                 "With logging at INFO, VgfPartitioner lists each node that it rejected, and why.",
             .quantization_advice = "Give those layers a configuration in VgfQuantizer too."}) {}

 private:
  void describe(const Bytes& blob, Payload& payload) const override {
    require(blob.has_at(0, "VGF1"), "damaged: it does not start as a VGF container does");
    uint64_t at = kSectionsAt;
    for (const std::string_view name : kSections) {
      payload.sections.push_back(
          {name, blob.slice(blob.read<uint64_t>(at, "its header"),
                            blob.read<uint64_t>(at + 8, "its header"), name)});
      at += 16;
    }
  }
};

}  // namespace

std::unique_ptr<const DelegateFormat> make_format() { return std::make_unique<VgfFormat>(); }

}  // namespace etlens::vgf
