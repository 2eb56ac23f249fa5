#include <array>
#include <list>
#include <set>

#include <etlens/compiler/tune.h>
#include <etlens/core/overloaded.h>
#include <etlens/ir/op.h>
#include <etlens/ops/views.h>
#include <etlens/program/binding.h>
#include <etlens/program/operands.h>
#include <etlens/runtime/executable.h>
#include <etlens/runtime/inputs.h>
#include <etlens/runtime/runnable.h>
#include <etlens/runtime/value_logging.h>

namespace etlens {
namespace {

// Times its scope, if there is a tracer and a name.
class TracedScope {
 public:
  TracedScope(tracer::Tracer* tracer, std::string_view literal)
      : tracer_(literal.empty() ? nullptr : tracer) {
    if (tracer_ != nullptr) span_ = tracer_->begin_span(literal.data());
  }
  TracedScope(const TracedScope&) = delete;
  TracedScope& operator=(const TracedScope&) = delete;
  ~TracedScope() {
    if (tracer_ != nullptr) tracer_->end_span(span_);
  }

 private:
  tracer::Tracer* tracer_;
  tracer::Span span_;
};

// In the order of Instruction's alternatives.
constexpr std::array kInstructionEvents = {event_names::kOperatorCall, event_names::kDelegateCall,
                                           event_names::kMove, event_names::kJump,
                                           event_names::kFree};

// Empty for a prim op, which has no event.
std::string kernel_event_of(const OperatorName& op) {
  if (is_prim_op(op)) return {};
  const std::string full = op.full();
  return format("{}{}", event_names::kKernelPrefix, OpName(full).in_trace);
}

AccessHints hints_from(const std::vector<std::unique_ptr<LoadedDelegate>>& delegates,
                       const Method& method) {
  AccessHints hints;
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const auto* call = std::get_if<DelegateCall>(&method.instructions[index]);
    const auto count = call != nullptr ? delegates[call->delegate]->output_count() : std::nullopt;
    if (count) hints.output_counts[index] = *count;
  }
  return hints;
}

std::string first_fault(const MemoryUse& use) {
  if (!use.collisions.empty()) return describe(use.collisions.front());
  if (use.misplaced_views.empty()) return {};
  return format("value {} does not lie on what it is a view of", use.misplaced_views.front());
}

Slot::List shared_results(const Slot::List& arguments, const Slot::List& results) {
  std::multiset<const Slot*> named(results.begin(), results.end());
  for (const Slot* argument : arguments) {
    named.insert(argument);
    if (const auto* list = std::get_if<Slot::List>(&argument->content)) {
      named.insert(list->begin(), list->end());
    }
  }
  Slot::List shared;
  std::copy_if(results.begin(), results.end(), std::back_inserter(shared),
               [&](const Slot* result) { return named.count(result) > 1; });
  return shared;
}

Tensor reshape_view(const Call& call) {
  const Tensor& self = call.tensor(0);
  const Dims sizes = resolve_sizes(call.integers(1), self.numel());
  const std::optional<Tensor> view = reshaped(self, sizes);
  if (!view) fail("{} has no view of the shape {}", type_string(self), to_string(sizes));
  return *view;
}

bool holds(const Slot& condition) {
  if (const auto* flag = std::get_if<bool>(&condition.content)) return *flag;
  const auto* tensor = std::get_if<Tensor>(&condition.content);
  if (tensor == nullptr || tensor->dtype != DType::Bool) {
    fail("its condition should be a bool, but is {}", describe(condition));
  }
  bool all = true;
  tensor->for_each_element([&](const std::byte* element) { all &= *element != std::byte{0}; });
  return all;
}

}  // namespace

// An instruction, with its values looked up.
struct Executable::Step {
  const Instruction* instruction = nullptr;
  const Operator* op = nullptr;
  ViewRule view = nullptr;  // If it gives a view in place of a copy.
  Slot::List arguments;
  Slot::List results;
  Slot::List written;        // The tensors that it changes.
  Slot::List shared;         // Results that are arguments too, or named twice.
  Slot* returned = nullptr;  // Becomes another name for an in-place operator's self.
};

Executable::Executable(const Method& method, const NamedData& named_data, const RunOptions& options,
                       const SharedArenas& shared)
    : source_(method),
      options_(options),
      tracer_(options.tracer),
      workspace_(options.workspace != nullptr ? *options.workspace
                                              : own_workspace_.emplace(options.threads)) {
  require_runnable(method, named_data, options);
  if (tracer_ != nullptr) {
    tracer_->set_method_name(method.name.c_str());
    tracer_->set_site({});
    tracer_->begin_run(event_names::kLoadRun.data());
  }
  const TracedScope loading(tracer_, event_names::kLoadMethod);
  const TracedScope initializing(tracer_, event_names::kInit);
  load(named_data, shared);
}

Executable::~Executable() = default;

const Method& Executable::running() const { return tuned_ ? tuned_->method : source_; }

void Executable::tune(const NamedData& named_data, const SharedArenas& shared) {
  const MemoryUse use = memory_use_of(source_, hints_from(delegates_, source_));
  plan_fault_ = first_fault(use);
  if (options_.mode != Mode::Tuned || options_.kernels != Kernels::Tuned) return;
  if (tracer_ != nullptr && tracer_->sink() != nullptr) {
    why_not_tuned_ = "its values are traced";
  } else if (!use.is_sound()) {
    why_not_tuned_ = "its memory plan is unsound";
  } else if (!use.accesses.possible_views.empty()) {
    const auto [a, b] = use.accesses.possible_views.front();
    why_not_tuned_ = format("the file does not tell whether values {} and {} are one tensor", a, b);
  } else {
    std::set<uint32_t> arenas;
    for (const auto& entry : shared) arenas.insert(entry.first);
    try {
      tuned_ = std::make_unique<compiler::TunedMethod>(
          compiler::tune(source_, use, named_data, arenas, options_.table(), workspace_));
    } catch (const Error& error) {
      why_not_tuned_ = error.cause();  // Running it as written shows whether that is a fault.
    }
  }
}

void Executable::load(const NamedData& named_data, const SharedArenas& shared) {
  for (const Delegate& delegate : source_.delegates) {
    delegates_.push_back(at_place(format("delegate {}", delegates_.size()), [&] {
      return options_.backends.find(delegate.backend)->second->load(delegate, named_data);
    }));
  }
  tune(named_data, shared);

  const Method& method = running();
  values_.emplace(method, named_data, tuned_ ? tuned_->constants : ConstantOverrides(), shared);
  for (size_t i = 0; i < method.instructions.size(); ++i) {
    const size_t origin = tuned_ ? tuned_->origins[i] : i;
    first_step_.resize(origin + 1, i);
    steps_.push_back(at_place(format("instruction {}", origin),
                              [&] { return bind_step(method.instructions[i]); }));
  }
  first_step_.resize(source_.instructions.size() + 1, steps_.size());
  for (const OperatorName& op : source_.operators) kernel_events_.push_back(kernel_event_of(op));
}

Executable::Step Executable::bind_step(const Instruction& instruction) {
  const auto slots = [&](const std::vector<ValueId>& ids) {
    Slot::List list;
    for (const ValueId id : ids) list.push_back(&(*values_)[id]);
    return list;
  };
  Step step{&instruction};
  if (const auto* delegate_call = std::get_if<DelegateCall>(&instruction)) {
    step.arguments = slots(delegate_call->args);
    RunOptions in_effect = options_;
    in_effect.mode = mode();
    in_effect.workspace = &workspace_;
    // A view or a move's target holds nothing before a call, so its declared type stands in.
    std::list<Slot> stand_ins;
    Slot::List declared = step.arguments;
    for (size_t i = 0; i < declared.size(); ++i) {
      const TensorSpec* spec = running().tensor(delegate_call->args[i]);
      if (spec == nullptr || !std::holds_alternative<None>(declared[i]->content)) continue;
      declared[i] = &stand_ins.emplace_back(*declared[i]);
      declared[i]->content = Tensor{spec->dtype, spec->sizes, spec->strides()};
    }
    delegates_[delegate_call->delegate]->prepare(declared, in_effect);
  }
  const auto* call = std::get_if<KernelCall>(&instruction);
  if (call == nullptr) return step;

  const OperatorName& name = running().operators[call->op];
  const bool is_view = tuned_ && name.overload == kViewOverload;
  step.op = &options_.table().at(is_view ? name.name : name.full());
  if (is_view) step.view = step.op->view != nullptr ? step.op->view : reshape_view;
  const Signature signature(step.op->signature);
  const BoundCall bound = bind_call(running(), *call, signature);
  step.arguments = slots(bound.arguments);
  step.results = slots(bound.results);
  step.written = slots(bound.mutated);
  if (signature.writes_results() && !is_view) {
    step.written.insert(step.written.end(), step.results.begin(), step.results.end());
  }
  if (signature.has_out_tensors()) step.shared = shared_results(step.arguments, step.results);
  if (bound.returned >= 0) step.returned = &(*values_)[bound.returned];
  return step;
}

uint64_t Executable::arena_bytes() const { return running().arena_sizes.at(1); }

void Executable::borrow_arena(std::shared_ptr<std::byte> memory) {
  values_->move_arena(running(), 1, std::move(memory));
}

// If the value is a reshaped copy, its source lies there too, so that nothing needs copying.
void Executable::borrow_for(ValueId id, std::byte* memory) {
  const Method& method = running();
  values_->place(method, id, memory);
  const auto maker = std::ranges::find_if(steps_, [&](const Step& step) {
    return step.results.size() == 1 && step.results.front() == &(*values_)[id];
  });
  if (maker == steps_.end() || maker->op->name != ir::kReshape) return;
  const ValueId source = std::get<KernelCall>(*maker->instruction).args.front();
  const TensorSpec& spec = *method.tensor(source);
  if (spec.dim_order == identity_order(spec.sizes.size()) &&
      spec.nbytes() <= method.tensor(id)->nbytes()) {
    values_->place(method, source, memory);
  }
}

const std::map<int32_t, Fate>& Executable::fates() const {
  static const std::map<int32_t, Fate> kNone;
  return tuned_ ? tuned_->fates : kNone;
}

std::vector<Value> Executable::run(std::span<const Value> inputs) {
  start(inputs);
  finish();
  return outputs();
}

std::vector<Value> Executable::outputs() const { return copies_of(source_.user_outputs()); }

std::vector<Value> Executable::mutated_inputs() const {
  return copies_of(std::span(source_.outputs).first(source_.outputs.size() - output_count()));
}

std::vector<Value> Executable::copies_of(std::span<const ValueId> ids) const {
  std::vector<Value> copies;
  for (const ValueId id : ids) {
    Value& copy = copies.emplace_back(value(id));
    if (auto* tensor = std::get_if<Tensor>(&copy)) *tensor = tensor->clone();
  }
  return copies;
}

void Executable::start(std::span<const Value> inputs) {
  check_input_count(source_, inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) check_input(source_, i, inputs[i]);
  values_->rewind();
  if (tracer_ != nullptr) {
    tracer_->set_method_name(source_.name.c_str());
    tracer_->set_site({});
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    Slot& slot = (*values_)[source_.inputs[i]];
    store_input(inputs[i], source_.values[source_.inputs[i]], slot);
    if (tracer_ == nullptr) continue;
    if (tracer_->sink() != nullptr) {
      tracer_->log_input(TracedSlot(slot).value());
    } else if (source_.has_dynamic_input()) {
      tracer_->log_input_shape(TracedSlot(slot).value());
    }
  }
  next_ = 0;
  steps_taken_ = 0;
  if (tracer_ == nullptr) return;
  tracer_->begin_run(event_names::kExecuteRun.data());
  call_span_ = tracer_->begin_span(event_names::kExecute.data());
}

void Executable::finish() {
  while (step()) {
  }
}

bool Executable::step() {
  if (next_ < 0) return false;
  if (next_ < std::ssize(source_.instructions)) run_instruction();
  if (next_ == std::ssize(source_.instructions)) end_call();
  return next_ >= 0;
}

void Executable::run_instruction() {
  const int32_t index = next_++;
  if (++steps_taken_ > options_.max_steps) {
    fail_at(index, nullptr,
            Error(format("the call has not ended after {} instructions", options_.max_steps),
                  "If its loop is meant to run that long, raise --max-steps"));
  }
  const Instruction& instruction = source_.instructions[index];
  const auto* kernel = std::get_if<KernelCall>(&instruction);
  if (tracer_ != nullptr) tracer_->set_site({0, index});
  const TracedScope outer(tracer_, kInstructionEvents[instruction.index()]);
  const TracedScope inner(tracer_, kernel != nullptr ? std::string_view(kernel_events_[kernel->op])
                                                     : std::string_view());
  for (size_t i = first_step_[index]; i < first_step_[index + 1]; ++i) {
    try {
      run_step(steps_[i]);
    } catch (const Error& error) {
      fail_at(index, &steps_[i], error);
    }
  }
  if (tracer_ != nullptr && tracer_->sink() != nullptr && !tuned_) log_results(index);
}

void Executable::run_step(const Step& step) {
  ValueTable& values = *values_;
  match(
      *step.instruction, [&](const KernelCall&) { run_kernel(step); },
      [&](const DelegateCall& call) {
        workspace_.release();
        delegates_[call.delegate]->call(step.arguments, workspace_, tracer_);
      },
      [&](const MoveCall& move) { values[move.to] = values[move.from]; },
      [&](const JumpFalseCall& jump) {
        if (holds(values[jump.condition])) return;
        next_ = std::get<JumpFalseCall>(source_.instructions[next_ - 1]).destination;
      },
      [&](const FreeCall& free) {
        // On a device it gives back a caller's memory, of which planned tensors have none.
        const TensorSpec* tensor = running().tensor(free.value);
        require(tensor != nullptr, "it frees value {}, which is no tensor", free.value);
      });
}

void Executable::run_kernel(const Step& step) {
  const Call call(step.arguments, step.results, workspace_);
  if (step.view != nullptr) {
    step.results.front()->content = step.view(call);
    return;
  }
  for (const Slot* slot : step.written) {
    if (!slot->is_writable && !std::holds_alternative<None>(slot->content)) {
      fail("it would write to a constant, {}", describe(*slot));
    }
  }
  // Resizing one of these would undo what the shape rule had just checked.
  for (Slot* slot : step.shared) slot->sizing = Sizing::Fixed;
  invoke(*step.op, call, options_.kernels, tuned_ ? Arithmetic::PyTorch : Arithmetic::Stock);
  if (step.returned != nullptr) *step.returned = *step.results.front();
}

// As upstream does: a kernel's `out` arguments, and all of a delegate's.
void Executable::log_results(int32_t index) {
  const Step& step = steps_[first_step_[index]];
  const auto log = [&](const Slot* slot) { tracer_->log_intermediate(TracedSlot(*slot).value()); };
  if (std::holds_alternative<DelegateCall>(*step.instruction)) {
    std::for_each(step.arguments.begin(), step.arguments.end(), log);
  }
  const auto* call = std::get_if<KernelCall>(step.instruction);
  if (call == nullptr || kernel_events_[call->op].empty()) return;
  if (step.op->gives_list()) {
    log(&(*values_)[call->args[step.arguments.size()]]);
  } else {
    std::for_each(step.results.begin(), step.results.end(), log);
  }
}

void Executable::end_call() {
  next_ = -1;
  if (tracer_ == nullptr) return;
  tracer_->end_span(call_span_);
  tracer_->set_site({});
  if (tracer_->sink() == nullptr) return;
  for (const ValueId id : source_.outputs) tracer_->log_output(TracedSlot((*values_)[id]).value());
}

void Executable::fail_at(int32_t index, const Step* step, const Error& error) {
  next_ = -1;
  std::string place = format("instruction {} of {}", index, source_.name);
  // A guard's message says it all.
  if (step != nullptr && step->op != nullptr && step->op->name != ir::kGuard) {
    place += format(", {}({})", step->op->name,
                    join(step->arguments, ", ", [](const Slot* slot) { return describe(*slot); }));
  }
  const bool may_be_guard = step != nullptr && step->op != nullptr &&
                            step->op->name == ir::kDivisionGuard &&
                            step->arguments[0] == step->arguments[1];
  const std::string remedy = may_be_guard ? "A guard for an older runtime fails so. To see which "
                                            "size rule it checks, compile without --runtime-version"
                                          : error.remedy();
  throw InstructionError(Error(format("{}: {}", place, error.cause()), remedy), index);
}

Value Executable::output(size_t index) const {
  require(index < output_count(), "{} has no output {}", source_.name, index);
  return value(source_.user_outputs()[index]);
}

Value Executable::value(ValueId id) const {
  require(id >= 0 && id < std::ssize(source_.values), "{} has no value {}", source_.name, id);
  return value_of((*values_)[id]);
}

}  // namespace etlens
