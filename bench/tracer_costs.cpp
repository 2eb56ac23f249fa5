// Usage: tracer_costs CHAIN.pte. Prints, as JSON, the least nanoseconds that each tracer took.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include "executorch_tracer.h"

namespace {

using executorch::etdump::ETDumpGen;
using executorch::runtime::EventTracer;

constexpr int kEvents = 2'000;  // Many more exhaust upstream's fixed scratch, and it aborts.
constexpr int kRounds = 1000;

struct Least {
  double nanoseconds = 1e300;

  template <class Work>
  void time(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    nanoseconds = std::min(nanoseconds, took.count());
  }
};

// Not inlined or specialized, so that both tracers are called as the runtime calls them.
[[gnu::noinline]] void trace_pairs(EventTracer* tracer) {
  __asm__ volatile("" : "+r"(tracer));
  for (int i = 0; i < kEvents / 2; ++i) {
    tracer->set_chain_debug_handle(0, i);
    const auto outer = tracer->start_profiling("OPERATOR_CALL");
    tracer->end_profiling(tracer->start_profiling("native_call_add.out"));
    tracer->end_profiling(outer);
  }
}

class AddChain {
 public:
  AddChain(const char* path, EventTracer* tracer) : module_(path) {
    if (module_.load_forward(nullptr, tracer) != executorch::runtime::Error::Ok) std::abort();
  }

  void run() {
    least.time([&] {
      if (!module_.forward(input_).ok()) std::abort();
    });
  }

  Least least;

 private:
  executorch::extension::Module module_;
  executorch::extension::TensorPtr input_ = executorch::extension::ones({4});
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::vector<uint8_t> records(4 << 20);
  std::vector<uint8_t> dump(4 << 20);
  std::vector<uint8_t> upstream_buffer(16 << 20);
  etlens::ExecuTorchTracer ours(records.data(), records.size());
  ETDumpGen on_heap;
  const etlens::tracer::Clock clock = etlens::tracer::default_clock();

  Least our_pairs, our_dump, their_pairs, their_dump, counter;
  for (int round = 0; round < kRounds; ++round) {
    ours.core().reset();
    ours.create_event_block("Execute");
    our_pairs.time([&] { trace_pairs(&ours); });

    our_dump.time([&] { ours.core().write_dump(dump.data(), dump.size()); });
    if (ours.core().losses().any()) std::abort();

    // Upstream is credited with the faster of its two modes.
    ETDumpGen in_buffer({upstream_buffer.data(), upstream_buffer.size()});
    for (ETDumpGen* theirs : {&on_heap, &in_buffer}) {
      theirs->create_event_block("Execute");
      their_pairs.time([&] { trace_pairs(theirs); });
      void* result = nullptr;
      their_dump.time([&] { result = theirs->get_etdump_data().buf; });
      if (theirs == &on_heap) std::free(result);
    }
    counter.time([&] {
      for (int i = 0; i < 2 * kEvents; ++i) clock.read();
    });
  }

  AddChain bare(argv[1], nullptr);
  AddChain under_ours(argv[1], &ours);
  AddChain under_theirs(argv[1], &on_heap);
  for (int round = 0; round < kRounds; ++round) {
    ours.core().reset();
    on_heap.reset();
    for (AddChain* chain : {&bare, &under_ours, &under_theirs}) chain->run();
  }

  std::printf(R"({"pair": [%f, %f], "dump": [%f, %f], "chain": [%f, %f], "bare_chain": %f,)"
              R"( "counter": %f})",
              their_pairs.nanoseconds / kEvents, our_pairs.nanoseconds / kEvents,
              their_dump.nanoseconds / kEvents, our_dump.nanoseconds / kEvents,
              under_theirs.least.nanoseconds, under_ours.least.nanoseconds, bare.least.nanoseconds,
              counter.nanoseconds / kEvents);
}
