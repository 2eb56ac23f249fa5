// Every pairing of value kind, entry point, sink and storage mode, each on a fresh tracer.
#include <unistd.h>

#include <etlens/tracer/file_sink.h>

#include "support/tracing.h"

namespace etlens {
namespace {

enum class ValueKind { Tensor, List, Int, Bool, Double, None };
enum class EntryPoint { Intermediate, Output, Input, DelegateByName, DelegateByNumber };
enum class SinkKind { None, Buffer, File, Full, Failing };

using Pairing = std::tuple<ValueKind, EntryPoint, SinkKind, tracer::Storage>;

class EveryPairing : public ::testing::TestWithParam<Pairing> {
 protected:
  ~EveryPairing() override { std::remove(path_.c_str()); }

  tracer::Value value() const {
    using V = tracer::Value;
    const V values[] = {V::of_tensor(tensors_[0]), V::of_list(tensors_, 2), V::of_int(-7),
                        V::of_bool(true),          V::of_double(0.5),       V::none()};
    return values[static_cast<int>(kind_)];
  }

  std::string expected_text() const {
    const char* texts[] = {"f32[2](1 2)", "f32[2](1 2) f32[2](2 3)", "-7", "True", "0.5", "None"};
    return texts[static_cast<int>(kind_)];
  }

  tracer::Status log() {
    switch (entry_) {
      case EntryPoint::Intermediate:
        return tracer_.log_intermediate(value());
      case EntryPoint::Output:
        return tracer_.log_output(value());
      case EntryPoint::Input:
        return tracer_.log_input(value());
      case EntryPoint::DelegateByName:
        return tracer_.log_delegate_value(tracer::DelegateId::named("inner"), value());
      default:
        return tracer_.log_delegate_value(tracer::DelegateId::numbered(4), value());
    }
  }

  std::string recorded_text(const Bytes& values) {
    if (entry_ == EntryPoint::Input) tracer_.begin_run("Execute");
    tracer_.end_span(tracer_.begin_span("so that the run has an event"));
    Trace trace = trace_of(tracer_, values);
    etlens::Run& run = trace.runs.back();
    for (const size_t input : run.inputs) {
      run.events.push_back({.content = Logged{static_cast<uint32_t>(input), 1}});
    }
    return logged_text(trace, run);
  }

  const ValueKind kind_ = std::get<0>(GetParam());
  const EntryPoint entry_ = std::get<1>(GetParam());
  const float elements_[3] = {1, 2, 3};
  const int32_t size_ = 2;
  const int32_t stride_ = 1;
  const tracer::TensorView tensors_[2] = {{6, 1, &size_, &stride_, elements_, 8},
                                          {6, 1, &size_, &stride_, elements_ + 1, 8}};
  const std::string path_ = ::testing::TempDir() + format("etlens-sink-{}", getpid());
  uint8_t records_[1024] = {};
  tracer::Tracer tracer_{records_, sizeof records_, std::get<3>(GetParam())};
};

TEST_P(EveryPairing, GivesItsStatusAndAValidDump) {
  using tracer::Status;
  uint8_t memory[256];
  tracer::BufferSink roomy(memory, sizeof memory);
  tracer::BufferSink full(memory, 4, 1);
  tracer::FileSink file(path_.c_str());
  tracer::FileSink failing("/no/such/folder/values.bin");
  tracer::DataSink* sinks[] = {nullptr, &roomy, &file, &full, &failing};
  const SinkKind sink = std::get<2>(GetParam());
  tracer_.set_sink(sinks[static_cast<int>(sink)]);
  tracer_.begin_run("Execute");

  const bool has_tensors = kind_ <= ValueKind::List;
  const bool has_position = entry_ == EntryPoint::Output || entry_ == EntryPoint::Input;
  if (kind_ == ValueKind::None && !has_position) {
    EXPECT_EQ(log(), Status::Skipped);
    EXPECT_EQ(recorded_text({}), "");
    return;
  }
  if (kind_ == ValueKind::List && entry_ == EntryPoint::Input) {  // Inputs come flattened.
    EXPECT_EQ(log(), sink == SinkKind::None ? Status::NoSink : Status::Misuse);
    EXPECT_EQ(recorded_text({}), sink == SinkKind::None ? "" : "None");
    return;
  }
  if (has_tensors && sink >= SinkKind::Full) {
    EXPECT_EQ(log(), sink == SinkKind::Full ? Status::SinkFull : Status::WriteFailed);
    EXPECT_EQ(recorded_text({}), has_position ? "None" : "");
    EXPECT_EQ(tracer_.losses().values, 1U);
    return;
  }
  if (sink == SinkKind::None && (has_tensors || entry_ >= EntryPoint::DelegateByName)) {
    const std::string before = dump_of(tracer_);
    EXPECT_EQ(log(), Status::NoSink);
    EXPECT_TRUE(dump_of(tracer_) == before);
    tracer_.set_sink(&roomy);
  }
  EXPECT_EQ(log(), Status::Ok);
  EXPECT_EQ(recorded_text(sink == SinkKind::File ? open_file(path_).bytes : contents_of(roomy)),
            expected_text());
  EXPECT_FALSE(tracer_.losses().any());
}

INSTANTIATE_TEST_SUITE_P(
    Tracer, EveryPairing,
    ::testing::Combine(::testing::Values(ValueKind::Tensor, ValueKind::List, ValueKind::Int,
                                         ValueKind::Bool, ValueKind::Double, ValueKind::None),
                       ::testing::Values(EntryPoint::Intermediate, EntryPoint::Output,
                                         EntryPoint::Input, EntryPoint::DelegateByName,
                                         EntryPoint::DelegateByNumber),
                       ::testing::Values(SinkKind::None, SinkKind::Buffer, SinkKind::File,
                                         SinkKind::Full, SinkKind::Failing),
                       ::testing::Values(tracer::Storage::KeepOldest, tracer::Storage::Ring)));

}  // namespace
}  // namespace etlens
