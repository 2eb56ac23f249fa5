#include <mutex>

#include <etlens/delegates/compiled_payload.h>
#include <etlens/delegates/payload_backend.h>
#include <etlens/ops/tuned/copies.h>
#include <etlens/runtime/value_logging.h>

namespace etlens {
namespace {

InputShapes united(InputShapes a, const InputShapes& b) {
  a.is_dynamic |= a != b;
  for (size_t dim = 0; dim < a.sizes.size(); ++dim)
    a.sizes[dim] = std::max(a.sizes[dim], b.sizes[dim]);
  return a;
}

// A payload keeps nothing between calls, so those that run in turn share one arena.
class ArenaPool {
 public:
  struct Arena {
    std::shared_ptr<std::byte> memory;
    uint64_t size = 0;
  };

  // Every arena will be large enough for it, so that none is left behind when a larger is needed.
  void reserve(uint64_t size) {
    const std::scoped_lock lock(mutex_);
    size_ = std::max(size_, size);
  }

  Arena take() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(idle_, [&](const Arena& arena) { return arena.size < size_; });
    if (idle_.empty()) return {allocate_zeroed(size_), size_};
    Arena arena = std::move(idle_.back());
    idle_.pop_back();
    return arena;
  }

  void give_back(Arena arena) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(arena));
  }

 private:
  std::mutex mutex_;
  uint64_t size_ = 0;
  std::vector<Arena> idle_;
};

class LoadedPayload final : public LoadedDelegate {
 public:
  LoadedPayload(std::unique_ptr<const Payload> payload, const NamedData& named_data,
                ArenaPool& arenas)
      : payload_(std::move(payload)),
        named_data_(named_data),
        arenas_(arenas),
        times_(payload_->layers.size()) {
    for (const PayloadLayer& layer : payload_->layers) {
      labels_.push_back(emulated_event_name(layer, labels_.size()));
    }
  }

  std::optional<size_t> output_count() const override { return payload_->outputs.size(); }

  void prepare(std::span<Slot* const> args, const RunOptions& options) override {
    options_ = {.mode = options.mode,
                .kernels = options.kernels,
                .threads = options.threads,
                .workspace = options.workspace};
    require(args.size() == payload_->inputs.size() + payload_->outputs.size(),
            "it has {}, but its {} blob has {}", counted(args.size(), "argument"),
            payload_->delegate_format.facts.name,
            payload_->inputs.size() + payload_->outputs.size());
    const auto is_fixed = [](const Slot* slot) {
      return std::holds_alternative<Tensor>(slot->content) && slot->sizing == Sizing::Fixed;
    };
    if (payload_->is_specialized && payload_->obstacle.empty()) {
      if (std::ranges::all_of(args, is_fixed)) compile_for(shapes_of(gather_inputs(args)));
      return;
    }
    std::vector<InputShapes> shapes = shapes_of(gather_inputs(args));
    for (size_t i = 0, used = 0; i < payload_->inputs.size(); ++i) {
      if (payload_->inputs[i]) shapes[used++].is_dynamic = args[i]->sizing != Sizing::Fixed;
    }
    // Calls with equal blobs share one delegate, which must then take the inputs of each.
    for (size_t i = 0; i < shapes_.size(); ++i) shapes[i] = united(shapes[i], shapes_[i]);
    compile_for(std::move(shapes));
  }

  void call(std::span<Slot* const> args, Workspace& workspace, tracer::Tracer* tracer) override {
    const std::span<const Value> inputs = gather_inputs(args);
    if (payload_->is_specialized) compile_for(shapes_of(inputs));
    CompiledPayload& compiled = compiled_.value();
    ArenaPool::Arena arena = arenas_.take();
    compiled.start_in(arena.memory, inputs, args.subspan(payload_->inputs.size()));
    if (tracer != nullptr) {
      run_traced(compiled, *tracer);
    } else {
      while (compiled.step()) {
      }
    }
    for (size_t i = 0; i < payload_->outputs.size(); ++i) {
      write_call_output(compiled.output(i), *args[payload_->inputs.size() + i], workspace);
    }
    arenas_.give_back(std::move(arena));
  }

 private:
  void compile_for(std::vector<InputShapes> shapes) {
    if (compiled_ && shapes == shapes_) return;
    shapes_ = std::move(shapes);
    compiled_.emplace(*payload_, named_data_, shapes_, options_);
    arenas_.reserve(compiled_->arena_bytes());
    // Its own arena goes now, or those of all calls would be in memory together.
    ArenaPool::Arena arena = arenas_.take();
    compiled_->borrow_arena(arena.memory);
    arenas_.give_back(std::move(arena));
  }

  std::span<const Value> gather_inputs(std::span<Slot* const> args) {
    inputs_.clear();
    for (size_t i = 0; i < payload_->inputs.size(); ++i) {
      if (!payload_->inputs[i]) continue;
      inputs_.push_back(as_payload_input(value_of(*args[i]), args[i]->dim_order,
                                         payload_->values[*payload_->inputs[i]]));
    }
    return inputs_;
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
  ArenaPool& arenas_;
  RunOptions options_;
  std::vector<std::string> labels_;  // By layer, as are the times.
  std::vector<uint64_t> times_;
  std::vector<Value> inputs_;
  std::vector<InputShapes> shapes_;
  std::optional<CompiledPayload> compiled_;
};

class PayloadBackend final : public Backend {
 public:
  explicit PayloadBackend(const DelegateFormat& delegate_format) : format_(delegate_format) {}

  void check(const Method& method, const DelegateCall& call) const override {
    if (const auto fault = format_.fault_of(method, call)) throw Error(fault->cause, fault->remedy);
  }

  std::unique_ptr<LoadedDelegate> load(const Delegate& delegate,
                                       const NamedData& named_data) override {
    return std::make_unique<LoadedPayload>(format_.read(delegate), named_data, arenas_);
  }

 private:
  const DelegateFormat& format_;
  ArenaPool arenas_;
};

}  // namespace

void write_call_output(const Value& output, Slot& slot, Workspace& workspace) {
  const std::optional<Tensor> given = as_tensor(output);
  require(given.has_value(), "an output has no value");
  if (!std::holds_alternative<Tensor>(slot.content)) {
    require(!std::holds_alternative<Tensor>(output), "an output is no tensor");
    return std::visit([&](const auto& number) { slot.content = number; }, output);
  }
  require(slot.is_writable, "an output is no tensor that can be written");
  const Tensor& target = std::get<Tensor>(slot.content);
  const Tensor result = as_call_output(*given, slot.dim_order, target.dtype, target.sizes);
  slot.resize(result.dtype, result.sizes);
  if (target.data != result.data) tuned::copy(workspace, target, result);
}

std::shared_ptr<Backend> make_backend(const DelegateFormat& delegate_format) {
  return std::make_shared<PayloadBackend>(delegate_format);
}

}  // namespace etlens
