// A fault in a random operator of a random model must be blamed on that operator, and on no other.
#include <set>

#include <etlens/analysis/compare/compare.h>
#include <etlens/compiler/compile.h>
#include <etlens/formats/etrecord/etrecord_writer.h>
#include <etlens/ops/elements.h>
#include <etlens/program/operands.h>
#include <etlens/runtime/module.h>

#include "support/graph_generator.h"
#include "support/traced_call.h"
#include "support/writing_test.h"

namespace etlens {
namespace {

constexpr uint32_t kModelsPerTest = 10;

// An instruction and what it gave, on one of its runs.
struct TracedStep {
  int32_t instruction = 0;
  Tensor result;
};

std::vector<TracedStep> steps_in(const Trace& trace) {
  std::vector<TracedStep> steps;
  bool follows_result = false;  // Further results of a kernel come straight after its first.
  for (const Event& event : trace.runs.back().events) {
    const auto* logged = std::get_if<Logged>(&event.content);
    if (std::exchange(follows_result, logged != nullptr)) continue;
    if (logged == nullptr || logged->is_output || !event.site.in_instruction()) continue;
    const Value value = trace.value(logged->first);
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      steps.push_back({event.site.instruction, *tensor});
    }
  }
  return steps;
}

// A kernel that gets one element wrong, once. Kernels are plain functions, so its state is static.
struct GlitchingKernel {
  static inline Kernel sound = nullptr;
  static inline int64_t calls_until_glitch = 0;

  static void run(const Call& call) {
    sound(call);
    const Tensor& result = call.result();
    if (calls_until_glitch-- == 0) store(result, 0, load_real(result, 0) + 1);
  }
};

// A random model, compiled and recorded, with one sound call of it.
class RandomBuild {
 public:
  RandomBuild(uint32_t seed, const std::string& record_path) : random_(seed) {
    GraphGenerator generator(seed);
    compiled_ = compiler::compile({generator.model()}, {.optimize = seed % 2 == 0});
    write_etrecord(compiled_.lowered, compiled_.debug_maps, record_path);
    record_.emplace(open_file(record_path));
    inputs_ = {generator.random_tensor({4, 4}), generator.random_tensor({4, 4})};
    steps_ = steps_in(trace(program()));
  }

  const Program& program() const { return compiled_.program; }
  std::string text() const { return text_of(compiled_.lowered[0]); }

  Trace trace(const Program& program, const OperatorTable* operators = nullptr) const {
    return trace_of_call(program, inputs_, operators);
  }

  // The steps that compute floats for a node, as opposed to steering a loop, in random order.
  std::vector<size_t> shuffled_steps() {
    std::vector<size_t> positions;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Node* node = node_of(i);
      if (node == nullptr || !node->bodies().empty() || is_prim_op(operator_of(i)) ||
          !is_floating(steps_[i].result.dtype)) {
        continue;
      }
      positions.push_back(i);
      std::swap(positions.back(), positions[random_() % positions.size()]);
    }
    return positions;
  }

  int32_t instruction_of(size_t step) const { return steps_[step].instruction; }

  const OperatorName& operator_of(size_t step) const {
    const Method& method = program().methods[0];
    return method.operators[std::get<KernelCall>(method.instructions[instruction_of(step)]).op];
  }

  // From the compiler's own map, so that the answer owes nothing to the code under test.
  const Node* node_of(size_t step) const {
    const auto& mapped = compiled_.debug_maps[0].instructions;
    const auto entry = mapped.find(instruction_of(step));
    const Node* found = nullptr;
    compiled_.lowered[0].exported.graph.for_each_node([&](const Node& node, const Graph&) {
      if (entry != mapped.end() && entry->second.handles[0] == node.origin.debug_handle)
        found = &node;
    });
    return found;
  }

  // Whether a fault shows at all: a changed factor does nothing to zeros.
  bool differs_plainly_at(size_t step, const Trace& faulty) const {
    const std::vector<TracedStep> others = steps_in(faulty);
    return step < others.size() && others[step].instruction == instruction_of(step) &&
           deviation_between(steps_[step].result, others[step].result).max_abs_error > 0.01;
  }

  // The nodes that `compare` blames. It is given a trace, a program, or both.
  std::set<std::string> culprits(const Trace* trace, const Program* program) const {
    CompareSources sources{.subject = {&*record_, trace, program}};
    if (trace == nullptr) sources.inputs = {{"the test", inputs_}};
    std::set<std::string> nodes;
    for (const Divergence& found : compare(sources).divergences) nodes.insert(found.where.node);
    return nodes;
  }

 private:
  std::mt19937 random_;
  compiler::Compiled compiled_;
  std::optional<Record> record_;
  std::vector<Value> inputs_;
  std::vector<TracedStep> steps_;
};

// Each of these edits one call, or returns false if it has nothing of the kind.
using PlantFault = bool (*)(Method&, KernelCall&);

// Values are shared, so the call gets a new one.
bool replace_argument(Method& method, ValueId& argument, ValueSpec value) {
  argument = static_cast<ValueId>(method.values.size());
  method.values.push_back(std::move(value));
  return true;
}

bool change_number(Method& method, KernelCall& call) {
  for (ValueId& id : call.args) {
    const auto* number = std::get_if<double>(&method.values[id]);
    if (number != nullptr) return replace_argument(method, id, *number + 1);
  }
  return false;
}

// A weight that is only rearranged is blamed on the operator that computes with it.
bool change_weight(Method& method, KernelCall& call) {
  const std::string& op = method.operators[call.op].name;
  if (op.ends_with("_copy") || op.ends_with("clone")) return false;
  for (ValueId& id : call.args) {
    const TensorSpec* weight = method.tensor(id);
    if (weight == nullptr || !weight->is_constant() || weight->dtype != DType::Float32) continue;
    std::vector<float> elements(element_count(weight->sizes));
    std::memcpy(elements.data(), weight->data->data(), weight->nbytes());
    elements.back() += 1;
    TensorSpec changed = *weight;
    changed.data = Bytes::copy_of(elements.data(), weight->nbytes());
    return replace_argument(method, id, changed);
  }
  return false;
}

bool swap_operands(Method& method, KernelCall& call) {
  const std::string& op = method.operators[call.op].name;
  if (op != "aten::sub" && op != "aten::mm") return false;
  if (method.tensor(call.args[0])->sizes != method.tensor(call.args[1])->sizes) return false;
  std::swap(call.args[0], call.args[1]);
  return true;
}

// In a model of very few operators, another name would instead mean the wrong record.
bool swap_kernel(Method& method, KernelCall& call) {
  const std::string& op = method.operators[call.op].name;
  if (op != "aten::tanh" && op != "aten::relu") return false;
  call.op = static_cast<int32_t>(method.operators.size());
  method.operators.push_back({"aten::sigmoid", "out"});
  return true;
}

class PlantedFaults : public WritingTest {
 protected:
  // Each batch has models of its own. `check(build)` returns whether it found a place for its
  // fault, as most must.
  template <class Check>
  void for_each_build(uint32_t batch, Check check) {
    uint32_t checked = 0;
    for (uint32_t i = 0; i < kModelsPerTest && !HasFailure(); ++i) {
      const uint32_t seed = batch * kModelsPerTest + i;
      RandomBuild build(seed, path("model.etrecord"));
      SCOPED_TRACE(format("seed {}:\n{}", seed, build.text()));
      checked += check(build) ? 1 : 0;
    }
    EXPECT_TRUE(HasFailure() || checked >= kModelsPerTest / 2)
        << "only " << checked << " were checked";
  }

  void expect_found_in_programs(uint32_t batch, PlantFault plant) {
    for_each_build(batch, [&](RandomBuild& build) {
      for (const size_t step : build.shuffled_steps()) {
        Program faulty = build.program();
        Method& method = faulty.methods[0];
        auto& call = std::get<KernelCall>(method.instructions[build.instruction_of(step)]);
        if (!plant(method, call)) continue;
        const Trace trace = build.trace(faulty);
        if (!build.differs_plainly_at(step, trace)) continue;
        const auto is_that_node = ElementsAre(build.node_of(step)->name);
        EXPECT_THAT(build.culprits(&trace, nullptr), is_that_node);
        EXPECT_THAT(build.culprits(nullptr, &faulty), is_that_node);
        return true;
      }
      return false;
    });
  }
};

TEST_F(PlantedFaults, NoneMeansNoCulprit) {
  for_each_build(0, [](const RandomBuild& build) {
    const Trace trace = build.trace(build.program());
    EXPECT_THAT(build.culprits(&trace, nullptr), testing::IsEmpty());
    EXPECT_THAT(build.culprits(nullptr, &build.program()), testing::IsEmpty());
    return true;
  });
}

TEST_F(PlantedFaults, AChangedNumber) { expect_found_in_programs(1, change_number); }
TEST_F(PlantedFaults, AChangedWeight) { expect_found_in_programs(2, change_weight); }
TEST_F(PlantedFaults, ASwappedKernel) { expect_found_in_programs(3, swap_kernel); }
TEST_F(PlantedFaults, SwappedOperands) { expect_found_in_programs(4, swap_operands); }

// The program is sound, so only a trace can show this one.
TEST_F(PlantedFaults, AKernelThatGoesWrongOnce) {
  for_each_build(5, [](RandomBuild& build) {
    const std::vector<size_t> steps = build.shuffled_steps();
    if (steps.empty()) return false;
    const size_t step = steps.front();
    OperatorTable operators = OperatorTable::built_in();
    Operator op = operators.at(build.operator_of(step).full());
    GlitchingKernel::sound = std::exchange(op.kernel, GlitchingKernel::run);
    GlitchingKernel::calls_until_glitch = 0;
    for (size_t earlier = 0; earlier < step; ++earlier) {
      if (build.operator_of(earlier).full() == op.name) ++GlitchingKernel::calls_until_glitch;
    }
    operators.add(op);

    const Trace trace = build.trace(build.program(), &operators);
    EXPECT_TRUE(build.differs_plainly_at(step, trace));
    const auto is_that_node = ElementsAre(build.node_of(step)->name);
    EXPECT_THAT(build.culprits(&trace, nullptr), is_that_node);
    EXPECT_THAT(build.culprits(&trace, &build.program()), is_that_node);
    return true;
  });
}

}  // namespace
}  // namespace etlens
