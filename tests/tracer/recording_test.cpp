#include <thread>

#include "support/tracing.h"

namespace etlens {
namespace {

using tracer::DelegateId;
using tracer::Status;
using TracedValue = tracer::Value;

uint64_t fake_ticks = 0;

class Recording : public ::testing::Test {
 protected:
  Recording() { fake_ticks = 0; }

  tracer::Tracer& make(tracer::Storage storage = tracer::Storage::KeepOldest,
                       uint64_t hertz = 1'000'000, uint8_t bits = 64) {
    return tracer_.emplace(buffer_.data(), buffer_.size(), storage,
                           tracer::Clock{[] { return fake_ticks; }, hertz, bits});
  }

  void add_span(const char* name, uint64_t ticks = 1) {
    const tracer::Span span = tracer_->begin_span(name);
    fake_ticks += ticks;
    tracer_->end_span(span);
  }

  static uint64_t duration(const Event& event) {
    return duration_in_ticks(std::get<Span>(event.content)).value();
  }

  std::vector<uint8_t> buffer_ = std::vector<uint8_t>(1024);
  std::optional<tracer::Tracer> tracer_;
};

TEST_F(Recording, SpansKeepTheirNamesSitesAndNanoseconds) {
  tracer::Tracer& tracer = make();
  tracer.set_method_name("en\"code\n");
  tracer.set_bundled_input_index(3);
  tracer.begin_run("Execute");
  tracer.set_site({0, 7});
  char name[] = "first";
  add_span(name, 5);
  std::strcpy(name, "other");  // The same address, but not the same name.
  add_span(name, 2);

  const Trace trace = trace_of(tracer);
  const etlens::Run& run = trace.runs.at(0);
  EXPECT_EQ(trace.unit, TimeUnit::Nanoseconds);
  EXPECT_EQ(run.method, "en\"code\n");
  EXPECT_EQ(run.bundled_input_index, 3);
  EXPECT_EQ(run.events.at(0).site, (Site{0, 7}));
  EXPECT_EQ(trace.text(run.events[0].name), "first");
  EXPECT_EQ(trace.text(run.events.at(1).name), "other");
  EXPECT_EQ(duration(run.events[0]), 5000U);
}

TEST_F(Recording, ANarrowCounterOfUnknownRateWrapsAndGivesCycles) {
  make(tracer::Storage::KeepOldest, 0, 16).begin_run("run");
  fake_ticks = 0xFFFE;
  const tracer::Span span = tracer_->begin_span("op");
  fake_ticks = 3;
  tracer_->end_span(span);
  const Trace trace = trace_of(*tracer_);
  EXPECT_EQ(trace.unit, TimeUnit::Cycles);
  EXPECT_EQ(duration(trace.runs.at(0).events.at(0)), 5U);
}

TEST_F(Recording, DelegateSpansAndAllocations) {
  tracer::Tracer& tracer = make();
  tracer.begin_run("run");
  tracer.end_delegate_span(tracer.begin_delegate_span(DelegateId::numbered(0)), "a\0b", 3);
  tracer.log_delegate_span(DelegateId::named("gemm"), 100, 130);
  tracer.add_allocator("first");
  EXPECT_EQ(tracer.log_allocation(tracer.add_allocator("late"), 64), Status::Ok);

  const Trace trace = trace_of(tracer);
  const std::vector<Event>& events = trace.runs.at(0).events;
  EXPECT_EQ(events.at(0).site.delegate_number, 0);
  EXPECT_EQ(std::get<Span>(events[0].content).metadata, std::string_view("a\0b", 3));
  EXPECT_EQ(trace.text(events.at(1).site.delegate_name), "gemm");
  EXPECT_EQ(duration(events[1]), 30U);
  EXPECT_EQ(trace.runs[0].allocations.at(0).allocator, "late");
}

TEST_F(Recording, MisuseIsCountedAndLeavesNoEvent) {
  tracer::Tracer& tracer = make();
  const tracer::Span stale = tracer.begin_span("before the reset");
  tracer.reset();
  add_span("before any run");
  tracer.begin_run("run");
  EXPECT_EQ(tracer.end_span(stale), Status::Misuse);
  EXPECT_EQ(tracer.end_span({}), Status::Misuse);
  EXPECT_EQ(tracer.end_span(tracer.begin_delegate_span(DelegateId::numbered(1))), Status::Misuse);
  EXPECT_EQ(tracer.end_delegate_span(tracer.begin_span("plain")), Status::Misuse);
  EXPECT_EQ(tracer.log_delegate_span({"both", 1}, 0, 1), Status::Misuse);
  EXPECT_EQ(tracer.log_delegate_span({}, 0, 1), Status::Misuse);
  EXPECT_EQ(tracer.log_allocation(9, 1), Status::Misuse);
  const Trace trace = trace_of(tracer);
  EXPECT_TRUE(trace.runs.empty());
  EXPECT_EQ(trace.losses.misuses, 8U);
}

TEST_F(Recording, AFullBufferSaysWhatWouldHaveBeenEnough) {
  const auto record = [&] {
    make();
    for (int run = 0; run < 3; ++run) {
      tracer_->begin_run("Execute");
      for (int i = 0; i < 20; ++i) add_span(format("op{}", run).c_str());
    }
    return trace_of(*tracer_);
  };
  const Trace trace = record();
  ASSERT_EQ(trace.runs.size(), 2U);
  EXPECT_FALSE(trace.runs[0].is_truncated);
  EXPECT_TRUE(trace.runs[1].is_truncated);
  EXPECT_EQ(trace.losses.runs, 1U);
  EXPECT_EQ(trace.runs[0].events.size() + trace.runs[1].events.size() + trace.losses.events, 60U);

  buffer_.resize(trace.losses.buffer_bytes_needed);
  EXPECT_EQ(record().losses.events, 0U);
  buffer_.pop_back();
  EXPECT_EQ(record().losses.events, 1U);
}

TEST_F(Recording, ARingKeepsTheNewestWholeRuns) {
  make(tracer::Storage::Ring);
  for (int run = 0; run < 100; ++run) {
    tracer_->set_bundled_input_index(run);
    tracer_->begin_run("Execute");
    for (int i = 0; i < 8; ++i) add_span(run < 98 ? "op" : "a name that comes after the wrap");
  }
  const Trace trace = trace_of(*tracer_);
  ASSERT_EQ(trace.runs.size(), 3U);
  EXPECT_EQ(trace.runs[0].bundled_input_index, 97);
  for (const etlens::Run& run : trace.runs) EXPECT_EQ(run.events.size(), 8U);
  EXPECT_EQ(trace.losses.evicted_runs, 97U);
  EXPECT_FALSE(tracer_->losses().any());
}

TEST_F(Recording, CopyingValuesIsNotChargedToTheOperator) {
  struct SlowSink final : tracer::DataSink {
    Status write(const void*, size_t, uint64_t& offset) override {
      fake_ticks += 1000;
      offset = 0;
      return Status::Ok;
    }
    uint64_t used_bytes() const override { return 0; }
  } sink;
  tracer::Tracer& tracer = make();
  tracer.set_sink(&sink);
  tracer.begin_run("run");
  const tracer::Span span = tracer.begin_span("op");
  fake_ticks += 3;
  tracer.log_intermediate(TracedValue::of_tensor({0, 0, nullptr, nullptr, "x", 1}));
  const uint64_t start = tracer.now();
  fake_ticks += 4;
  tracer.log_delegate_span(DelegateId::numbered(1), start, tracer.now());
  tracer.end_span(span);

  const std::vector<Event> events = trace_of(tracer).runs.at(0).events;
  EXPECT_EQ(duration(events.at(2)), 7000U);
  EXPECT_EQ(std::get<Span>(events[1].content).end, std::get<Span>(events[2].content).end);
}

TEST_F(Recording, NoneKeepsItsPositionOnlyAmongOutputs) {
  tracer::Tracer& tracer = make();
  tracer.begin_run("Execute");
  EXPECT_EQ(tracer.log_intermediate(TracedValue::none()), Status::Skipped);
  tracer.log_output(TracedValue::none());
  tracer.log_output(TracedValue::of_int(-5));
  const Trace trace = trace_of(tracer);
  EXPECT_EQ(logged_text(trace, trace.runs.at(0)), "None -5");
}

TEST_F(Recording, LevelsAndFiltersSkipWithoutLoss) {
  tracer::Tracer& tracer = make();
  tracer::BufferSink sink(nullptr, 0);
  tracer::PatternFilter filter;
  tracer.set_sink(&sink);
  tracer.set_filter(&filter);
  tracer.begin_run("run");
  const auto keeps = [&](DelegateId id) {
    return tracer.log_delegate_value(id, TracedValue::of_int(1)) == Status::Ok;
  };
  EXPECT_TRUE(keeps(DelegateId::named("anything")));
  filter.add_pattern("conv*_?");
  filter.set_range(4, 6);
  EXPECT_TRUE(keeps(DelegateId::named("conv_a_1")) && keeps(DelegateId::numbered(5)));
  EXPECT_FALSE(keeps(DelegateId::named("conv_12")) || keeps(DelegateId::numbered(6)));

  tracer.set_value_level(tracer::ValueLevel::Outputs);
  EXPECT_EQ(tracer.log_intermediate(TracedValue::of_int(1)), Status::Skipped);
  EXPECT_EQ(tracer.log_output(TracedValue::of_int(1)), Status::Ok);
  tracer.set_profile_level(tracer::ProfileLevel::MethodOnly);
  EXPECT_EQ(tracer.end_span(tracer.begin_span("method")), Status::Ok);
  tracer.set_site({0, 0});
  EXPECT_EQ(tracer.end_span(tracer.begin_span("operator")), Status::Skipped);
  EXPECT_FALSE(tracer.losses().any());
}

TEST_F(Recording, EveryDTypeIsLoggedAndAResetKeepsTheSink) {
  alignas(64) uint8_t memory[64] = {};
  tracer::BufferSink sink(memory, sizeof memory);
  make().set_sink(&sink);
  const uint8_t zeros[16] = {};
  for (const char* name : {"float16", "bfloat16", "float8_e5m2", "uint64", "complex128", "qint8"}) {
    tracer_->reset();
    sink.reset();
    tracer_->begin_run("run");
    const DType dtype = dtype_named(name).value();
    tracer_->log_intermediate(TracedValue::of_tensor(
        {static_cast<int8_t>(dtype), 0, nullptr, nullptr, zeros, size_of(dtype)}));
    const Trace trace = trace_of(*tracer_, contents_of(sink));
    EXPECT_EQ(logged_text(trace, trace.runs.at(0)), format("{}[](0)", short_name_of(dtype)));
  }
}

TEST(BufferSink, AlignsAddressesAndZeroesGaps) {
  alignas(16) uint8_t memory[40];
  std::memset(memory, 0xFF, sizeof memory);
  tracer::BufferSink sink(memory + 1, 39, 16);
  uint64_t offset = 0;
  EXPECT_EQ(sink.write("abc", 3, offset), Status::Ok);
  EXPECT_EQ(offset, 15U);
  EXPECT_EQ(memory[1], 0);
  EXPECT_EQ(sink.write("123456789", 9, offset), Status::SinkFull);
  EXPECT_EQ(sink.used_bytes(), 18U);
  EXPECT_EQ(sink.total_bytes(), 39U);
}

// Sleeping takes at least as long as asked, so this bounds the rate from both sides on any machine.
TEST(DefaultClock, AgreesWithTheSteadyClock) {
  const tracer::Clock clock = tracer::default_clock();
  const auto before = std::chrono::steady_clock::now();
  const uint64_t start = clock.read();
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  const auto measured = static_cast<double>(clock.to_dump_unit(clock.read() - start));
  const std::chrono::duration<double, std::nano> outer = std::chrono::steady_clock::now() - before;
  EXPECT_GT(measured, 0.99 * 5e6);
  EXPECT_LT(measured, 1.01 * outer.count());
}

}  // namespace
}  // namespace etlens
