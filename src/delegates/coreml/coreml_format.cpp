#include <etlens/delegates/coreml/coreml_format.h>
#include <etlens/formats/json.h>

namespace etlens::coreml {
namespace {

// The index is JSON, written backwards from the blob's end.
std::optional<std::string> index_of(const Bytes& blob) {
  if (!blob.text().ends_with(R"([:"sedon"{)")) return std::nullopt;
  const size_t start = blob.text().rfind("}]}");
  require(start != std::string_view::npos, "damaged: its index has no end");
  return std::string(blob.text().rbegin(), blob.text().rend() - static_cast<ptrdiff_t>(start));
}

std::string_view section_of_file(std::string_view name) {
  if (name == "weight.bin") return "weights";
  return name.find("debug") != std::string_view::npos ? "debug maps" : "programs";
}

class CoreMlFormat final : public ClosedFormat {
 public:
  CoreMlFormat()
      : ClosedFormat(
            {.backend = "CoreMLBackend",
             .name = "Core ML",
             .fallback_advice =
                 "With logging at INFO, CoreMLPartitioner says why it passed each node over.",
             .quantization_advice = "Quantize those layers too, with CoreMLQuantizer, or their "
                                    "weights with torchao."}) {}

  bool may_use_half_precision(const Delegate& delegate) const override {
    return compile_spec(delegate, "model_compute_precision") != "float32";
  }

 private:
  void describe(const Bytes& blob, Payload& payload) const override {
    const std::optional<std::string> index = index_of(blob);
    if (!index) return;  // It only names a model in the program's named data.
    const JsonDocument document(*index);
    for (const Json& file : document.root()["nodes"].items()) {
      const Json region = file["dataRegion"];
      payload.sections.push_back(
          {section_of_file(file["name"].as_string()),
           blob.slice(region["offset"].as_int(), region["size"].as_int(), "one of its files")});
    }
  }
};

}  // namespace

std::unique_ptr<const DelegateFormat> make_format() { return std::make_unique<CoreMlFormat>(); }

}  // namespace etlens::coreml
