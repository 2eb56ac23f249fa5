#include <etlens/core/limits.h>
#include <etlens/core/progress.h>
#include <etlens/devices/device.h>
#include <etlens/devices/failures.h>
#include <etlens/devices/scripts.h>
#include <etlens/formats/ptd/ptd.h>
#include <etlens/ops/stock_runtime.h>
#include <etlens/program/accesses.h>
#include <etlens/program/operands.h>
#include <etlens/program/shared_state.h>
#include <etlens/runtime/executable.h>
#include <etlens/runtime/inputs.h>

namespace etlens::devices {
namespace {

// Most runners take a single .ptd.
File merged_weights(const std::vector<File>& files) {
  constexpr uint64_t kOverreadBytes = 64;
  NamedData merged;
  for (const File& file : files) merged.entries.merge(read_ptd(file).entries);
  return {files[0].name,
          map_scratch_file([&](OutputFile& output) { write_ptd(merged, output, kOverreadBytes); })};
}

bool uses_llm_kernels(const Program& program) {
  return std::ranges::any_of(program.methods, [](const Method& method) {
    return std::ranges::any_of(method.operators, [](const OperatorName& op) {
      return kernel_library_of(op.full()) == KernelLibrary::Llm;
    });
  });
}

// The runtime insists on the very text that the export had.
Value input_for(const ValueSpec& spec, const Value& given) {
  if (std::holds_alternative<None>(spec)) return None();
  const auto* text = std::get_if<std::string>(&spec);
  return text != nullptr ? *text : conformed(given, spec);
}

// Completes an error with the program's name, and keeps its kind.
template <class Work>
auto for_program(const Program& program, Work work) {
  try {
    return work();
  } catch (const InstructionError& error) {
    throw InstructionError(error.completed(program.file_name, ""), error.instruction());
  } catch (const Error& error) {
    throw error.completed(program.file_name,
                          "`etlens verify` and `etlens run` show whether the program is at fault");
  }
}

}  // namespace

ProgramFiles shipped_files(const InputFiles& files) {
  files.program();  // This checks that the weights fit it.
  ProgramFiles shipped{files.program_file()};
  for (const InputFile& input : files.all()) {
    if (input.kind == FileKind::Weights) shipped.weights.push_back(input.file);
  }
  return shipped;
}

uint64_t room_for_values(const Method& method) {
  constexpr uint64_t kAlignment = 64;
  constexpr uint64_t kRoomForLoops = 256 * kMebibyte;
  uint64_t bytes = kAlignment;
  const auto add = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      if (const TensorSpec* tensor = method.tensor(id)) bytes += tensor->nbytes() + kAlignment;
    }
  };
  bool has_loop = false;
  for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
    const Instruction& instruction = method.instructions[index];
    add(logged_ids(method, instruction));
    if (const auto* jump = std::get_if<JumpFalseCall>(&instruction))
      has_loop |= jump->destination <= index;
  }
  add(method.outputs);
  return bytes + (has_loop ? kRoomForLoops : 0);
}

Device::Device(const DeviceOptions& options, const std::vector<ProgramFiles>& programs)
    : session_(options.on), programs_(programs.size()), threads_(options.threads) {
  int64_t instances = 0;
  for (size_t i = 0; i < programs.size(); ++i) {
    send(programs[i], programs_[i]);
    programs_[i].first.id = instances;
    instances += std::ssize(programs_[i].program.methods);
  }
  runner_ = start_runner(options);
}

void Device::send(const ProgramFiles& files, SentProgram& sent) {
  sent.program = load_program(files.program);
  Instance& first = sent.first;
  first.program = &sent.program;
  in_file(files.program.name, "", [&] {
    first.program_file = session_.provide(files.program);
    if (files.weights.empty()) return;
    first.weights_file = session_.provide(
        files.weights.size() == 1 ? files.weights[0] : merged_weights(files.weights));
  });
  // The Python package gives all methods the same arenas, where one would overwrite another's
  // state.
  first.shares_arenas = !shared_state_of(sent.program).arenas.empty();
  sent.has_instance_per_method =
      !first.shares_arenas && std::ranges::any_of(sent.program.methods, [](const Method& method) {
        return !accesses_of(method).state.empty();
      });
}

std::unique_ptr<Runner> Device::start_runner(const DeviceOptions& options) {
  const Phase phase("starting ExecuTorch on " + name());
  const RunnerOptions settings{
      .threads = options.threads,
      .needs_llm_kernels = std::ranges::any_of(programs_, uses_llm_kernels, &SentProgram::program),
      .has_upstream_tracer = options.runner.empty()};
  if (options.runner.empty()) {
    session_.put("runner.py", scripts().at("runner.py"), "the runner");
    return served_runner(session_, {"python3", session_.path_of("runner.py")}, settings);
  }
  return in_file(options.runner, "", [&] {
    std::string path = session_.provide_executable(options.runner);
    Session::Outcome help = session_.run({path, "--help"});
    if (!texts_after("--serve FOLDER", help.log).empty())
      return served_runner(session_, {path}, settings);
    if (!texts_after("-model_path", help.log).empty())
      return executor_runner(session_, std::move(path), std::move(help.log), settings);
    if (help.status > 1) throw runner_failure(name(), help.status, help.log);
    throw Error("its --help shows that it is neither etlens's runner nor executor_runner",
                "Pass one of those, built from current sources");
  });
}

void Device::reset(size_t program, Tracing tracing) {
  SentProgram& sent = programs_[program];
  sent.first.tracing = tracing;
  sent.loaded.clear();
  sent.traced.clear();
  sent.instances.clear();
}

double Device::load(size_t program, const std::string& method) {
  SentProgram& sent = programs_[program];
  if (sent.loaded.contains(method)) return 0;
  const Method& wanted = sent.program.method(method);
  const Phase phase(format("loading {} on {}", method, name()));
  const int64_t id =
      sent.first.id + (sent.has_instance_per_method ? &wanted - sent.program.methods.data() : 0);
  const auto [entry, is_new] = sent.instances.try_emplace(id, sent.first);
  Instance& instance = entry->second;
  instance.id = id;
  double time = 0;
  if (is_new) time += for_program(sent.program, [&] { return runner_->open(instance); });
  time += for_program(sent.program, [&] { return runner_->load(instance, wanted); });
  sent.loaded[method] = &instance;
  if (instance.tracing.has_events) {
    sent.traced.push_back({std::make_shared<Call>(Call{0, &instance, &wanted}), true});
  }
  return time;
}

std::shared_ptr<const Call> Device::prepare(size_t program, const std::string& method,
                                            std::span<const Value> inputs) {
  SentProgram& sent = programs_[program];
  const auto call = std::make_shared<Call>(Call{.method = &sent.program.method(method)});
  in_file(sent.program.file_name, "", [&] {
    check_input_count(*call->method, inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      check_input(*call->method, i, inputs[i]);
      call->inputs.push_back(input_for(call->method->values[call->method->inputs[i]], inputs[i]));
    }
  });
  load(program, method);
  call->instance = sent.loaded.at(method);
  call->id = std::ranges::find_if(calls_, &std::weak_ptr<const Call>::expired) - calls_.begin();
  calls_.resize(std::max<size_t>(calls_.size(), call->id + 1));
  calls_[call->id] = call;
  for_program(sent.program, [&] { runner_->prepare(*call); });
  return call;
}

std::vector<CallTime> Device::run(std::span<const std::shared_ptr<const Call>> calls) {
  std::vector<const Call*> plain;
  for (const auto& call : calls) {
    plain.push_back(call.get());
    for (SentProgram& sent : programs_) {
      if (&sent.program == call->instance->program && sent.first.tracing.has_events)
        sent.traced.push_back({call});
    }
  }
  const Program* program = calls.front()->instance->program;
  const bool is_of_one_program = std::ranges::all_of(
      plain, [&](const Call* call) { return call->instance->program == program; });
  const auto make_calls = [&] { return runner_->run(plain); };
  return is_of_one_program ? for_program(*program, make_calls) : make_calls();
}

CallOutputs Device::outputs(const Call& call) {
  const std::vector<Value> all =
      for_program(*call.instance->program, [&] { return runner_->outputs(call); });
  const auto first_own = all.end() - std::ssize(call.method->user_outputs());
  return {{all.begin(), first_own}, {first_own, all.end()}};
}

std::vector<Value> Device::call(size_t program, const std::string& method,
                                std::span<const Value> inputs) {
  const std::shared_ptr<const Call> prepared = prepare(program, method, inputs);
  busy_ms_ += run({&prepared, 1})[0].ms;
  return outputs(*prepared).outputs;
}

TraceFiles Device::trace(size_t program) {
  const SentProgram& sent = programs_[program];
  const Phase phase("fetching the trace from " + name());
  return for_program(sent.program, [&] {
    std::map<int64_t, RunQueue> queues;
    for (const auto& [id, instance] : sent.instances) queues.emplace(id, runner_->traces(instance));
    TraceJoiner joiner(sent.first.tracing.value_bytes > 0);
    for (const Step& step : sent.traced) {
      const Call& call = *step.call;
      joiner.add_next(queues.at(call.instance->id), *call.method,
                      step.is_load ? nullptr : &call.inputs);
    }
    Labels labels = labels_of(runtime(), name(), sent.program.file_name);
    if (!session_.serial().empty()) labels["serial"] = session_.serial();
    if (threads_ > 0) labels["threads"] = std::to_string(threads_);
    return joiner.finish(labels);
  });
}

LanguageModel language_model_on(Device& device, size_t program) {
  const auto call = [&device, program](const Method& method, std::span<const Value> inputs) {
    return device.call(program, method.name, inputs).front();
  };
  return {device.program(program), call};
}

}  // namespace etlens::devices
