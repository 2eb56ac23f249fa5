#include "serve.h"

#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <sys/resource.h>
#include <unistd.h>

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/runtime/platform/runtime.h>

#include <etlens/tracer/file_sink.h>

#include "executorch_tracer.h"

#ifdef ET_USE_THREADPOOL
// The wheel has these, but not their header.
namespace executorch::extension::threadpool {
class ThreadPool {
 public:
  bool _unsafe_reset_threadpool(uint32_t threads);  // NOLINT(readability-identifier-naming)
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool
#endif

#ifndef ETLENS_EXECUTORCH_VERSION
#define ETLENS_EXECUTORCH_VERSION ""
#endif

namespace etlens {

const char* const kExecuTorchVersion = ETLENS_EXECUTORCH_VERSION;

namespace {

namespace et = executorch::runtime;
using executorch::extension::Module;
using executorch::extension::TensorPtr;
using Numbers = std::vector<int64_t>;

struct Message {
  std::string word;
  Numbers numbers;
  std::string content;  // Of a tensor or a text.
};

void check(et::Error error) {
  if (error != et::Error::Ok) throw std::runtime_error(et::to_string(error));
}

template <class T>
T checked(et::Result<T> result) {
  check(result.error());
  return std::move(*result);
}

template <class Work>
int64_t nanoseconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

// How long this thread has waited for a core so far. Only Linux tells.
int64_t preempted_nanoseconds() {
  int64_t running = 0;
  int64_t waiting = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> waiting;
  return waiting;
}

int64_t peak_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return usage.ru_maxrss;
#else
  return int64_t{usage.ru_maxrss} * 1024;
#endif
}

// The word is empty at the end of the input.
Message read_message() {
  std::string line;
  std::getline(std::cin, line);
  std::istringstream words(line);
  Message message;
  words >> message.word;
  for (int64_t number = 0; words >> number;) message.numbers.push_back(number);
  if (message.word == "tensor" || message.word == "text") {
    message.content.resize(message.numbers.at(0));
    std::cin.read(message.content.data(), static_cast<std::streamsize>(message.content.size()));
  }
  return message;
}

// Its memory is its own, with room to spare, since kernels may read past the end.
template <class Sizes>
TensorPtr new_tensor(const et::TensorInfo& info, const Sizes& sizes) {
  constexpr size_t kOverreadBytes = 64;
  const auto memory = std::make_shared<std::vector<char>>(info.nbytes() + kOverreadBytes);
  return executorch::extension::make_tensor_ptr(
      std::vector<int32_t>(sizes.begin(), sizes.end()), memory->data(),
      std::vector<uint8_t>(info.dim_order().begin(), info.dim_order().end()), {},
      info.scalar_type(), executorch::aten::DeviceType::CPU,
      executorch::aten::TensorShapeDynamism::DYNAMIC_BOUND, [memory](void*) {});
}

class Input {
 public:
  Input(Message message, const et::MethodMeta& meta, size_t index) : message_(std::move(message)) {
    if (message_.word != "tensor") return;
    const Numbers& numbers = message_.numbers;
    const auto rank = static_cast<ptrdiff_t>(numbers.size() / 2);
    tensor_ = new_tensor(checked(meta.input_tensor_meta(index)),
                         Numbers(numbers.begin() + 1, numbers.begin() + 1 + rank));
    if (tensor_->nbytes() != message_.content.size()) check(et::Error::InvalidArgument);
  }

  /// Anew for each call, since a method may change its input.
  et::EValue value() {
    const std::string& kind = message_.word;
    if (kind == "int") return message_.numbers.at(0);
    if (kind == "bool") return message_.numbers.at(0) != 0;
    if (kind == "double") {
      double number = 0;
      std::memcpy(&number, &message_.numbers.at(0), sizeof number);
      return number;
    }
    if (kind == "text") {
      text_ = {message_.content.data(), message_.content.size()};
      return &text_;
    }
    if (!tensor_) return {};
    message_.content.copy(tensor_->mutable_data_ptr<char>(), tensor_->nbytes());
    return *tensor_;
  }

 private:
  Message message_;
  TensorPtr tensor_;
  executorch::aten::ArrayRef<char> text_;
};

struct Instance {
  // Pages of the buffer that no event reaches cost nothing.
  static constexpr size_t kTraceBytes = size_t{256} << 20;

  std::unique_ptr<char[]> trace_buffer;
  std::unique_ptr<tracer::FileSink> sink;
  std::unique_ptr<ExecuTorchTracer> tracer;
  std::vector<TensorPtr> outputs;  // Those that the program leaves to its caller.
  std::unique_ptr<Module> module;

  std::string method_name(int64_t index) const {
    return checked(module->program()->get_method_name(index));
  }
};

struct Call {
  int64_t instance = 0;
  std::string method;
  std::vector<Input> inputs;
};

class Server {
 public:
  Server(std::string folder, std::FILE* replies) : folder_(std::move(folder)), replies_(replies) {}

  void serve() {
    const std::map<std::string, void (Server::*)(const Numbers&)> handlers = {
        {"start", &Server::start},     {"open", &Server::open},     {"load", &Server::load},
        {"prepare", &Server::prepare}, {"run", &Server::run},       {"outputs", &Server::outputs},
        {"trace", &Server::trace},     {"values", &Server::values}, {"peak", &Server::peak}};
    for (Message request = read_message(); !request.word.empty(); request = read_message()) {
      try {
        (this->*handlers.at(request.word))(request.numbers);
      } catch (const std::exception& error) {
        std::fflush(stdout);
        std::fprintf(stderr, "%s\netlens: end of log\n", error.what());
        reply("failed");
      }
      std::fflush(replies_);
    }
  }

 private:
  void start([[maybe_unused]] const Numbers& numbers) {
    et::runtime_init();
#ifdef ET_USE_THREADPOOL
    if (numbers.at(0) > 0) {
      executorch::extension::threadpool::get_threadpool()->_unsafe_reset_threadpool(numbers[0]);
    }
#endif
    idle_bytes_ = peak_bytes();
    reply("ok");
    *kExecuTorchVersion != '\0' ? reply_with("text", kExecuTorchVersion) : reply("none");
  }

  void open(const Numbers& numbers) {
    const Message program = read_message();
    const Message weights = read_message();
    instances_.erase(numbers.at(0));
    Instance& instance = instances_[numbers[0]];
    if (numbers.at(1) != 0) {
      instance.trace_buffer.reset(new char[Instance::kTraceBytes]);
      instance.tracer =
          std::make_unique<ExecuTorchTracer>(instance.trace_buffer.get(), Instance::kTraceBytes);
    }
    if (numbers.at(2) != 0) {
      instance.sink = std::make_unique<tracer::FileSink>(values_path(numbers[0]).c_str());
      instance.tracer->set_data_sink(instance.sink.get());
      instance.tracer->set_event_tracer_debug_level(
          et::EventTracerDebugLogLevel::kIntermediateOutputs);
    }
    std::vector<std::string> weight_paths;
    if (weights.word == "text") weight_paths.push_back(folder_ + "/" + weights.content);
    reply("ok", {nanoseconds_of([&] {
            instance.module = std::make_unique<Module>(
                folder_ + "/" + program.content, weight_paths, Module::LoadMode::Mmap, nullptr,
                nullptr, nullptr, numbers.at(3) != 0);
            check(instance.module->load());
          })});
  }

  void load(const Numbers& numbers) {
    Instance& instance = instances_.at(numbers.at(0));
    Module& module = *instance.module;
    const std::string name = instance.method_name(numbers.at(1));
    const int64_t time =
        nanoseconds_of([&] { check(module.load_method(name, nullptr, instance.tracer.get())); });
    const et::MethodMeta meta = checked(module.method_meta(name));
    for (size_t i = 0; i < meta.num_outputs(); ++i) {
      if (checked(meta.output_tag(i)) != et::Tag::Tensor) continue;
      const et::TensorInfo info = checked(meta.output_tensor_meta(i));
      if (info.is_memory_planned()) continue;
      // This fails for an output that is a constant, which needs no memory.
      (void)module.set_output(name, instance.outputs.emplace_back(new_tensor(info, info.sizes())),
                              i);
    }
    reply("ok", {time});
  }

  void prepare(const Numbers& numbers) {
    std::vector<Message> values(numbers.at(3));
    for (Message& value : values) value = read_message();
    const Instance& instance = instances_.at(numbers[1]);
    Call& call = calls_[numbers[0]] = {numbers[1], instance.method_name(numbers[2]), {}};
    const et::MethodMeta meta = checked(instance.module->method_meta(call.method));
    for (Message& value : values)
      call.inputs.emplace_back(std::move(value), meta, call.inputs.size());
    reply("ok");
  }

  void run(const Numbers& numbers) {
    Numbers times;
    for (const int64_t id : numbers) {
      Call& call = calls_.at(id);
      Module& module = *instances_.at(call.instance).module;
      for (size_t i = 0; i < call.inputs.size(); ++i) {
        check(module.set_input(call.method, call.inputs[i].value(), i));
      }
      const int64_t waited = preempted_nanoseconds();
      times.push_back(nanoseconds_of([&] { check(module.execute(call.method).error()); }));
      times.push_back(preempted_nanoseconds() - waited);
    }
    reply("ok", times);
  }

  void outputs(const Numbers& numbers) {
    const Call& call = calls_.at(numbers.at(0));
    const auto values = checked(instances_.at(call.instance).module->get_outputs(call.method));
    reply("ok");
    for (const et::EValue& value : values) write_value(value);
  }

  void trace(const Numbers& numbers) {
    const Instance& instance = instances_.at(numbers.at(0));
    if (instance.sink && instance.sink->close() != tracer::Status::Ok) {
      throw std::runtime_error("Failed to write the values");
    }
    std::string dump(instance.tracer->core().dump_size(), '\0');
    instance.tracer->core().write_dump(dump.data(), dump.size());
    reply_with("ok", dump);
  }

  void values(const Numbers& numbers) {
    std::ifstream file(values_path(numbers.at(0)), std::ios::binary);
    std::string content(numbers.at(1), '\0');
    content.resize(file.read(content.data(), numbers[1]).gcount());
    reply_with("ok", content);
  }

  void peak(const Numbers& /*numbers*/) { reply("ok", {peak_bytes() - idle_bytes_}); }

  std::string values_path(int64_t instance) const {
    return folder_ + "/values" + std::to_string(instance);
  }

  void write_value(const et::EValue& value) {
    if (value.isInt()) return reply("int", {value.toInt()});
    if (value.isBool()) return reply("bool", {value.toBool() ? 1 : 0});
    if (value.isString()) return reply_with("text", value.toString());
    if (value.isDouble()) {
      return reply("double",
                   {static_cast<int64_t>(tracer::Value::of_double(value.toDouble()).bits)});
    }
    if (!value.isTensor()) return reply("none");
    const executorch::aten::Tensor& tensor = value.toTensor();
    Numbers layout(tensor.sizes().begin(), tensor.sizes().end());
    layout.insert(layout.end(), tensor.strides().begin(), tensor.strides().end());
    reply_with("tensor", {tensor.const_data_ptr<char>(), tensor.nbytes()}, layout);
  }

  void reply(std::string line, const Numbers& numbers = {}) {
    for (const int64_t number : numbers) line += " " + std::to_string(number);
    std::fprintf(replies_, "%s\n", line.c_str());
  }

  void reply_with(const char* word, std::string_view content, Numbers numbers = {}) {
    numbers.insert(numbers.begin(), static_cast<int64_t>(content.size()));
    reply(word, numbers);
    if (!content.empty()) std::fwrite(content.data(), 1, content.size(), replies_);
  }

  std::string folder_;
  std::FILE* replies_;
  std::map<int64_t, Call> calls_;
  std::map<int64_t, Instance> instances_;
  int64_t idle_bytes_ = 0;
};

}  // namespace

void serve(const std::string& folder) {
  // Whatever the runtime prints goes to the log.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> replies(fdopen(dup(STDOUT_FILENO), "wb"),
                                                                std::fclose);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  Server(folder, replies.get()).serve();
}

}  // namespace etlens
