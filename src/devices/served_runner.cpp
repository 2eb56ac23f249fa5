// The host's end of the protocol in docs/devices.md.
#include <etlens/core/overloaded.h>
#include <etlens/devices/failures.h>
#include <etlens/devices/runner.h>
#include <etlens/formats/etdump/etdump_reader.h>
#include <etlens/ops/promotion.h>
#include <etlens/program/operands.h>
#include <etlens/runtime/executable.h>

namespace etlens::devices {
namespace {

double milliseconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; }

int64_t index_of(const Method& method, const Instance& instance) {
  return &method - instance.program->methods.data();
}

// The runtime's debug buffer is as large as it was allowed to be, however little it holds.
int64_t used_value_bytes(const Trace& trace) {
  int64_t end = 0;
  for (size_t index = 0; index < trace.logged.size(); ++index) {
    const auto* tensor = std::get_if<LoggedTensor>(&trace.logged[index]);
    if (tensor == nullptr || tensor->offset < 0) continue;
    const uint64_t size = std::get<Tensor>(trace.value(index)).span_bytes();
    end = std::max(end, tensor->offset + static_cast<int64_t>(size));
  }
  return end;
}

// ExecuTorch's tracer would lose the events after such a value, or write a corrupt file.
void require_no_16_bit_floats(const Method& method) {
  std::vector<ValueId> logged = method.outputs;
  for (const Instruction& instruction : method.instructions)
    std::ranges::copy(logged_ids(method, instruction), std::back_inserter(logged));
  for (const ValueId id : with_lists_opened(method, logged)) {
    const TensorSpec* tensor = method.tensor(id);
    if (tensor == nullptr || !is_half(tensor->dtype)) continue;
    throw Error(format("the executorch package cannot log 16-bit floats, and {} computes {}. A "
                       "quantized embedding table can have them too",
                       method.name, type_string(tensor->dtype, tensor->sizes)),
                "Pass etlens's --runner, which logs every dtype");
  }
}

class ServedRunner final : public Runner {
 public:
  ServedRunner(Session& session, const std::vector<std::string>& command,
               const RunnerOptions& options)
      : device_(session.device()),
        connection_(session.serve(command)),
        has_upstream_tracer_(options.has_upstream_tracer) {
    ask({"start", {static_cast<int64_t>(options.threads), options.needs_llm_kernels}}, "start");
    const Value version = read_value(nullptr);
    const auto* text = std::get_if<std::string>(&version);
    runtime_ = text != nullptr ? "executorch " + *text : "executorch";
  }

  std::string runtime() const override { return runtime_; }

  double open(const Instance& instance) override {
    const Tracing& tracing = instance.tracing;
    const std::vector<Value> files = {
        instance.program_file, instance.weights_file.empty() ? Value() : instance.weights_file};
    return milliseconds(ask({"open",
                             {instance.id, tracing.has_events,
                              static_cast<int64_t>(tracing.value_bytes), instance.shares_arenas}},
                            "open it", files)
                            .number(0));
  }

  double load(const Instance& instance, const Method& method) override {
    if (has_upstream_tracer_ && instance.tracing.value_bytes > 0) require_no_16_bit_floats(method);
    return milliseconds(
        ask({"load", {instance.id, index_of(method, instance)}}, "load " + method.name).number(0));
  }

  void prepare(const Call& call) override {
    const Instance& instance = *call.instance;
    ask({"prepare",
         {call.id, instance.id, index_of(*call.method, instance), std::ssize(call.inputs)}},
        "take the inputs of " + call.method->name, call.inputs);
  }

  std::vector<CallTime> run(std::span<const Call* const> calls) override {
    Message request{"run"};
    for (const Call* call : calls) request.numbers.push_back(call->id);
    const Message reply = ask(request, "finish a call");
    std::vector<CallTime> times(calls.size());
    for (size_t i = 0; i < times.size(); ++i)
      times[i] = {milliseconds(reply.number(2 * i)), milliseconds(reply.number(2 * i + 1))};
    return times;
  }

  std::vector<Value> outputs(const Call& call) override {
    ask({"outputs", {call.id}}, "return the outputs of " + call.method->name);
    std::vector<Value> values;
    for (const ValueId id : call.method->outputs)
      values.push_back(read_value(call.method->tensor(id)));
    return values;
  }

  std::vector<Trace> traces(const Instance& instance) override {
    const auto fetch = [&](const Message& request) {
      return File{"the trace from " + device_,
                  connection_.read(ask(request, "save the trace").number(0))};
    };
    std::vector<Trace> all;
    Trace& trace = all.emplace_back(read_etdump(fetch({"trace", {instance.id}})));
    if (instance.tracing.value_bytes > 0) {
      trace.attach_debug_buffer(fetch({"values", {instance.id, used_value_bytes(trace)}}));
    }
    return all;
  }

  std::optional<uint64_t> peak_bytes() override {
    return ask({"peak"}, "measure its memory").number(0);
  }

 private:
  Message ask(const Message& request, std::string_view doing, std::span<const Value> values = {}) {
    connection_.write_message(request);
    for (const Value& value : values) write_value(value);
    Message reply = connection_.read_message();
    if (reply.word == "ok") return reply;
    require(reply.word == "failed", "the runner printed '{}' in place of a reply", reply.word);
    const std::string log = connection_.read_log_until("etlens: end of log");
    Error error = runtime_failure(device_, doing, log);
    if (const auto at = failed_instruction(log)) throw InstructionError(std::move(error), *at);
    throw Error(std::move(error));
  }

  void write_value(const Value& value) {
    match(
        value, [&](None) { connection_.write_message({"none"}); },
        [&](bool flag) {
          connection_.write_message({"bool", {flag}});
        },
        [&](int64_t number) {
          connection_.write_message({"int", {number}});
        },
        [&](double number) {
          connection_.write_message({"double", {std::bit_cast<int64_t>(number)}});
        },
        [&](const std::string& text) {
          connection_.write_message({"text", {std::ssize(text)}});
          connection_.write(text);
        },
        [&](const Tensor& tensor) {
          Message header{"tensor", {static_cast<int64_t>(tensor.nbytes())}};
          for (const Dims* dims : {&tensor.sizes, &tensor.strides})
            header.numbers.insert(header.numbers.end(), dims->begin(), dims->end());
          connection_.write_message(header);
          connection_.write(Bytes(tensor.data, tensor.nbytes(), nullptr).text());
        });
  }

  Value read_value(const TensorSpec* spec) {
    const Message header = connection_.read_message();
    if (header.word == "none") return None();
    const int64_t first = header.number(0);
    if (header.word == "bool") return first != 0;
    if (header.word == "int") return first;
    if (header.word == "double") return std::bit_cast<double>(first);
    const Bytes content = connection_.read(first);
    if (header.word == "text") return std::string(content.text());
    require(spec != nullptr, "the runner gave a tensor where the program has none");
    const auto layout = std::span(header.numbers).subspan(1);
    const size_t rank = layout.size() / 2;
    return Tensor::view(spec->dtype, Dims::of(layout.first(rank)), Dims::of(layout.last(rank)),
                        content)
        .clone();
  }

  std::string device_;
  Connection& connection_;
  bool has_upstream_tracer_;
  std::string runtime_;
};

}  // namespace

std::unique_ptr<Runner> served_runner(Session& session, std::vector<std::string> command,
                                      const RunnerOptions& options) {
  command.insert(command.end(), {"--serve", session.folder()});
  return std::make_unique<ServedRunner>(session, command, options);
}

}  // namespace etlens::devices
