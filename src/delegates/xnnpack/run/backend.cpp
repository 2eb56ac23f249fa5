#include <list>

#include <etlens/delegates/xnnpack/layout_fault.h>
#include <etlens/delegates/xnnpack/run/backend.h>
#include <etlens/delegates/xnnpack/run/compiled_blob.h>
#include <etlens/delegates/xnnpack/xnnpack_reader.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/runtime/value_logging.h>

namespace etlens::xnnpack {
namespace {

constexpr std::string_view kLayerMark = " [node ";
constexpr std::string_view kHandleMark = ", handle ";

class LoadedBlob final : public LoadedDelegate {
 public:
  LoadedBlob(const Delegate& delegate, const NamedData& named_data)
      : blob_(read_xnnpack(delegate.blob)), named_data_(named_data), times_(blob_.layers.size()) {
    for (const Layer& layer : blob_.layers) {
      labels_.push_back(
          format("{}{}{}{}]", facts_of(layer.kind).name, kLayerMark, labels_.size(),
                 layer.debug_handle ? format("{}{}", kHandleMark, *layer.debug_handle) : ""));
    }
  }

  std::optional<size_t> output_count() const override { return blob_.outputs.size(); }

  void prepare(std::span<Slot* const> args, const RunOptions& options) override {
    options_ = {.mode = options.mode, .kernels = options.kernels, .workspace = options.workspace};
    require(args.size() == blob_.inputs.size() + blob_.outputs.size(),
            "it has {}, but its XNNPACK blob has {}", counted(args.size(), "argument"),
            blob_.inputs.size() + blob_.outputs.size());
    const auto is_fixed = [](const Slot* slot) {
      return slot->sizing == Sizing::Fixed && std::holds_alternative<Tensor>(slot->content);
    };
    if (std::all_of(args.begin(), args.end(), is_fixed)) compiled_for(args);
  }

  void call(std::span<Slot* const> args, Workspace& workspace, tracer::Tracer* tracer) override {
    CompiledBlob& compiled = compiled_for(args);
    compiled.start(inputs_);
    if (tracer != nullptr) {
      run_traced(compiled, *tracer);
    } else {
      while (compiled.step()) {
      }
    }
    for (size_t i = 0; i < blob_.outputs.size(); ++i) {
      Slot& slot = *args[blob_.inputs.size() + i];
      require(slot.is_writable, "its output {} is no tensor that can be written", i);
      const Tensor& target = std::get<Tensor>(slot.content);
      const Tensor result = as_call_output(compiled.output(i), slot.dim_order, target.sizes);
      slot.resize(result.dtype, result.sizes);
      tuned::copy(workspace, target, result);
    }
  }

 private:
  // Each shape is compiled on its own. A language model goes back and forth between two.
  static constexpr size_t kShapesKept = 2;

  CompiledBlob& compiled_for(std::span<Slot* const> args) {
    inputs_.clear();
    for (size_t i = 0; i < blob_.inputs.size(); ++i) {
      if (!blob_.inputs[i]) continue;
      const auto* tensor = std::get_if<Tensor>(&args[i]->content);
      require(tensor != nullptr, "its input {} is no tensor", i);
      inputs_.emplace_back(
          as_blob_input(*tensor, args[i]->dim_order, blob_.values[*blob_.inputs[i]]));
    }
    const auto known = std::find_if(compiled_.begin(), compiled_.end(),
                                    [&](const CompiledBlob& each) { return each.takes(inputs_); });
    if (known != compiled_.end()) {
      compiled_.splice(compiled_.begin(), compiled_, known);
    } else {
      if (compiled_.size() == kShapesKept) compiled_.pop_back();
      compiled_.emplace_front(blob_, named_data_, inputs_, options_);
    }
    return compiled_.front();
  }

  // A fused layer's time is that of the layer which took it in. As in XNNPACK's own events, the
  // layers are laid end to end.
  void run_traced(CompiledBlob& compiled, tracer::Tracer& tracer) {
    std::fill(times_.begin(), times_.end(), 0);
    const uint64_t start = tracer.now();
    for (uint64_t before = start; const auto progress = compiled.step();) {
      const uint64_t after = tracer.now();
      if (progress->layer) times_[*progress->layer] += after - before;
      before = after;
      if (!progress->ends_layer || tracer.sink() == nullptr || options_.mode != Mode::Faithful)
        continue;
      const Slot result{compiled.layer_result()};
      tracer.log_delegate_value(id_of(*progress->layer), TracedSlot(result).value());
      before = tracer.now();
    }
    uint64_t at = start;
    for (size_t layer = 0; layer < times_.size(); at += times_[layer++]) {
      tracer.log_delegate_span(id_of(layer), at, at + times_[layer]);
    }
  }

  tracer::DelegateId id_of(size_t layer) const {
    return tracer::DelegateId::named(labels_[layer].c_str());
  }

  Blob blob_;
  const NamedData& named_data_;
  RunOptions options_;
  std::vector<std::string> labels_;  // By layer, as are the times.
  std::vector<uint64_t> times_;
  std::vector<Value> inputs_;
  std::list<CompiledBlob> compiled_;  // The latest first.
};

class XnnpackBackend final : public Backend {
 public:
  void check(const Method& method, const DelegateCall& call) const override {
    if (const std::optional<std::string> fault = xnnpack_layout_fault(method, call)) {
      throw Error(*fault, std::string(kXnnpackLayoutRemedy));
    }
  }

  std::unique_ptr<LoadedDelegate> load(const Delegate& delegate,
                                       const NamedData& named_data) override {
    return std::make_unique<LoadedBlob>(delegate, named_data);
  }
};

}  // namespace

std::shared_ptr<Backend> make_backend() { return std::make_shared<XnnpackBackend>(); }

std::optional<EventLabel> parse_event_label(std::string_view name) {
  const size_t mark = name.find(kLayerMark);
  if (mark == std::string_view::npos || !name.ends_with(']')) return std::nullopt;
  name = name.substr(mark + kLayerMark.size());
  name.remove_suffix(1);
  const size_t handle = name.find(kHandleMark);
  const std::optional<int64_t> layer = parse_integer(name.substr(0, handle));
  if (!layer || *layer < 0) return std::nullopt;
  EventLabel label{static_cast<size_t>(*layer)};
  if (handle != std::string_view::npos) {
    label.debug_handle = parse_integer(name.substr(handle + kHandleMark.size()));
  }
  return label;
}

}  // namespace etlens::xnnpack
