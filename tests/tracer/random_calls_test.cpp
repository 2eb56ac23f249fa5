#include <random>

#include "support/tracing.h"

namespace etlens {
namespace {

// Makes random calls, sound or not, and counts the spans that the tracer accepts.
class RandomCaller {
 public:
  RandomCaller(unsigned seed, size_t buffer_size, size_t sink_size, tracer::Storage storage)
      : random_(seed),
        // One byte more, to start off alignment while ending where a sanitizer notices overruns.
        buffer_(buffer_size + 1),
        sink_memory_(sink_size),
        sink_(sink_memory_.data(), sink_size, 8),
        tracer_(buffer_.data() + 1, buffer_size, storage) {
    for (size_t calls = below(300); calls > 0; --calls) call_something();
  }

  const tracer::Tracer& result() const { return tracer_; }
  Bytes values() const { return contents_of(sink_); }
  size_t accepted_spans() const { return accepted_spans_; }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  const char* name() {
    name_.assign(below(8) == 0 ? below(70) : below(4), static_cast<char>('a' + below(3)));
    return below(30) == 0 ? nullptr : name_.c_str();
  }

  tracer::DelegateId id() {
    return {below(2) == 0 ? name() : nullptr, static_cast<int>(below(2)) - 1};
  }

  tracer::Value value() {
    static constexpr int32_t kOnes[17] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    for (tracer::TensorView& tensor : tensors_) {
      tensor = {3,     below(9) == 0 ? below(18) : below(4), kOnes,
                kOnes, below(40) == 0 ? nullptr : kOnes,     4};
    }
    using V = tracer::Value;
    const V values[] = {V::none(),
                        V::of_int(1),
                        V::of_bool(true),
                        V::of_double(2),
                        V::of_tensor(tensors_[0]),
                        V::of_list(tensors_, below(4))};
    return values[below(6)];
  }

  void count(tracer::Status status) {
    if (status == tracer::Status::Ok) ++accepted_spans_;
  }

  void call_something() {
    const std::string metadata(below(80), 'm');
    const tracer::Span any = spans_[below(spans_.size())];
    switch (below(16)) {
      case 0:
        tracer_.begin_run(below(2) == 0 ? "Execute" : name());
        return;
      case 1:
        return spans_.push_back(tracer_.begin_span(name()));
      case 2:
        return spans_.push_back(tracer_.begin_delegate_span(id()));
      case 3:
        return count(tracer_.end_span(any));
      case 4:
        return count(tracer_.end_delegate_span(any, metadata.data(), metadata.size()));
      case 5:
        return count(tracer_.log_delegate_span(id(), 1, 2, metadata.data(), metadata.size()));
      case 6:
        tracer_.log_allocation(below(2) == 0 ? tracer_.add_allocator(name()) : 7, 8);
        return;
      case 7:
        tracer_.log_intermediate(value());
        return;
      case 8:
        tracer_.log_output(value());
        return;
      case 9:
        tracer_.log_delegate_value(id(), value());
        return;
      case 10:
        if (below(3) != 0) return tracer_.set_site({static_cast<int>(below(2)) - 1, 5});
        tracer_.log_input(value());
        return;
      case 11:
        return tracer_.set_sink(below(5) == 0 ? nullptr : &sink_);
      case 12:
        if (below(10) == 0) {
          tracer_.reset();
          accepted_spans_ = 0;
        }
        return tracer_.set_method_name(below(2) == 0 ? "forward" : nullptr);
      default:
        return count(tracer_.end_span(tracer_.begin_span(name())));
    }
  }

  std::mt19937 random_;
  std::vector<uint8_t> buffer_;
  std::vector<uint8_t> sink_memory_;
  tracer::BufferSink sink_;
  tracer::Tracer tracer_;
  std::vector<tracer::Span> spans_ = {{}};
  std::string name_;
  tracer::TensorView tensors_[3];
  size_t accepted_spans_ = 0;
};

size_t count_spans(const Trace& trace) {
  size_t spans = 0;
  for (const Run& run : trace.runs) {
    for (const Event& event : run.events) spans += std::holds_alternative<Span>(event.content);
  }
  return spans;
}

TEST(RandomCalls, AlwaysGiveAValidDump) {
  std::mt19937 random(0);
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    const auto storage = seed % 2 == 0 ? tracer::Storage::KeepOldest : tracer::Storage::Ring;
    const size_t buffer_size = random() % (size_t{16} << random() % 11);
    const RandomCaller caller(seed, buffer_size, random() % 300, storage);
    const Trace trace = trace_of(caller.result(), caller.values());
    if (trace.losses.evicted_runs == 0) {
      ASSERT_EQ(count_spans(trace), caller.accepted_spans());
    } else {
      ASSERT_LE(count_spans(trace), caller.accepted_spans());
    }
    for (size_t i = 0; i < trace.logged.size(); ++i) {
      const Value value = trace.value(i);
      if (const auto* tensor = std::get_if<Tensor>(&value)) {
        ASSERT_THAT(tensor->to_doubles(), ElementsAre(1));
      }
    }
  }
}

}  // namespace
}  // namespace etlens
