#include <list>

#include <etlens/delegates/compiled_payload.h>
#include <etlens/delegates/payload_backend.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/runtime/value_logging.h>

namespace etlens {
namespace {

class LoadedPayload final : public LoadedDelegate {
 public:
  LoadedPayload(std::unique_ptr<const Payload> payload, const NamedData& named_data)
      : payload_(std::move(payload)), named_data_(named_data), times_(payload_->layers.size()) {
    for (const PayloadLayer& layer : payload_->layers) {
      labels_.push_back(emulated_event_name(layer, labels_.size()));
    }
  }

  std::optional<size_t> output_count() const override { return payload_->outputs.size(); }

  void prepare(std::span<Slot* const> args, const RunOptions& options) override {
    options_ = {.mode = options.mode, .kernels = options.kernels, .workspace = options.workspace};
    require(args.size() == payload_->inputs.size() + payload_->outputs.size(),
            "it has {}, but its {} blob has {}", counted(args.size(), "argument"),
            payload_->delegate_format.facts.name,
            payload_->inputs.size() + payload_->outputs.size());
    const auto is_fixed = [](const Slot* slot) {
      return slot->sizing == Sizing::Fixed && std::holds_alternative<Tensor>(slot->content);
    };
    if (std::all_of(args.begin(), args.end(), is_fixed)) compiled_for(args);
  }

  void call(std::span<Slot* const> args, Workspace& workspace, tracer::Tracer* tracer) override {
    CompiledPayload& compiled = compiled_for(args);
    compiled.start(inputs_);
    if (tracer != nullptr) {
      run_traced(compiled, *tracer);
    } else {
      while (compiled.step()) {
      }
    }
    for (size_t i = 0; i < payload_->outputs.size(); ++i) {
      Slot& slot = *args[payload_->inputs.size() + i];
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

  CompiledPayload& compiled_for(std::span<Slot* const> args) {
    inputs_.clear();
    for (size_t i = 0; i < payload_->inputs.size(); ++i) {
      if (!payload_->inputs[i]) continue;
      const auto* tensor = std::get_if<Tensor>(&args[i]->content);
      require(tensor != nullptr, "its input {} is no tensor", i);
      inputs_.emplace_back(
          as_payload_input(*tensor, args[i]->dim_order, payload_->values[*payload_->inputs[i]]));
    }
    const auto known =
        std::find_if(compiled_.begin(), compiled_.end(),
                     [&](const CompiledPayload& each) { return each.takes(inputs_); });
    if (known != compiled_.end()) {
      compiled_.splice(compiled_.begin(), compiled_, known);
    } else {
      if (compiled_.size() == kShapesKept) compiled_.pop_back();
      compiled_.emplace_front(*payload_, named_data_, inputs_, options_);
    }
    return compiled_.front();
  }

  // A fused layer's time is that of the layer which took it in. The layers are laid end to end.
  void run_traced(CompiledPayload& compiled, tracer::Tracer& tracer) {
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

  std::unique_ptr<const Payload> payload_;
  const NamedData& named_data_;
  RunOptions options_;
  std::vector<std::string> labels_;  // By layer, as are the times.
  std::vector<uint64_t> times_;
  std::vector<Value> inputs_;
  std::list<CompiledPayload> compiled_;  // The latest first.
};

class PayloadBackend final : public Backend {
 public:
  explicit PayloadBackend(const DelegateFormat& delegate_format) : format_(delegate_format) {}

  void check(const Method& method, const DelegateCall& call) const override {
    if (const auto fault = format_.fault_of(method, call)) throw Error(fault->cause, fault->remedy);
  }

  std::unique_ptr<LoadedDelegate> load(const Delegate& delegate,
                                       const NamedData& named_data) override {
    return std::make_unique<LoadedPayload>(format_.read(delegate), named_data);
  }

 private:
  const DelegateFormat& format_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(const DelegateFormat& delegate_format) {
  return std::make_shared<PayloadBackend>(delegate_format);
}

}  // namespace etlens
