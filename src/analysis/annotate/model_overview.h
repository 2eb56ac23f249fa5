// All that some files say about a model, as one graph per method with times, memory and errors.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <etlens/analysis/compare/compare.h>
#include <etlens/analysis/memory/verify.h>
#include <etlens/analysis/size/sizes.h>

namespace etlens {

/// Per call of the method.
struct Timing {
  Distribution time;
  double share = 0;             // Of the call's mean time.
  double settled = 0;           // The mean, without the first call if that one is much the slowest.
  std::vector<double> by_call;  // In the order of MethodOverview::call_times.
};

/// A box around nodes and other groups.
struct NodeGroup {
  enum class Kind {
    Module,     ///< One call of a module.
    Partition,  ///< A delegate call.
    Body,       ///< A branch, or the body or the test of a loop.
  };

  Kind kind = Kind::Module;
  std::string name;              // Short, and unique among its siblings: "attention", "delegate 3".
  std::string path;              // Of a module.
  std::string type;              // A module's class, or a partition's backend.
  std::optional<size_t> parent;  // Always an earlier group.
  std::optional<int32_t> instruction;  // Of a partition.
  std::optional<Timing> timing;        // Of a partition: the whole call.
  std::optional<Timing> overhead;      // The part of that which is no layer's own work.
};

struct NodeResult {
  std::string name;
  std::string type;  // "f32[1, 8]".
  uint64_t bytes = 0;
  std::optional<ElementSummary> summary;  // Of the traced value.
  int64_t elements = 0;                   // In the traced value.
};

struct NodeEdge {
  size_t node = 0;           // Always an earlier one.
  size_t result = 0;         // Its output port.
  std::string port;          // The name of the argument that it goes into.
  std::string quantization;  // Only of an edge that `drawn_inputs` gives.
};

/// Weights are not nodes. They show among the arguments.
struct OverviewNode {
  enum class Kind { Input, Operator, ControlFlow, Output };

  Kind kind = Kind::Operator;
  std::string name;  // Unique in the method.
  std::string op;    // "aten.add.Tensor"; or "input", "state" or "output".
  std::optional<size_t> group;
  /// The Body group that it lies in, however deep. A body has Input and Output nodes of its own.
  /// Edges lead into those from outside, and from those to the ControlFlow node, which comes after
  /// them and also has an edge from each of its operands.
  std::optional<size_t> body;
  std::vector<size_t> bodies;  // Of a ControlFlow node.

  std::string module;
  SourceLine source;
  int64_t debug_handle = 0;
  std::optional<int32_t> instruction;
  std::string backend;                                         // Empty unless it is delegated.
  std::string undelegated_reason;                              // As our compiler recorded it.
  std::vector<std::pair<std::string, std::string>> arguments;  // Names and texts.
  std::vector<NodeEdge> inputs;
  std::vector<NodeResult> results;
  double flops = 0;            // Roughly, from its shapes. Zero if they are not fixed.
  uint64_t operand_bytes = 0;  // With its weights.

  std::string quantization;         // Of the integers of a quantize or a dequantize.
  std::string weight_quantization;  // Of a layer.
  /// A conversion, such as a quantize, is drawn as a property of an edge, and not as a box. This is
  /// the operator that it serves, whose box then stands for its time and its findings too.
  std::optional<size_t> drawn_with;
  std::vector<size_t> conversions;  // Those that are drawn with this node.

  std::optional<Timing> timing;
  std::optional<ComparedRow> error;  // Its worst row.

  uint64_t bytes() const;  // Of its results.
};

/// Time that belongs to no one node, such as a backend's own event.
struct OtherCost {
  std::string name;
  std::optional<int32_t> instruction;
  std::optional<size_t> group;
  Timing timing;
};

struct TimelineSlice {
  std::string name;
  double start = 0;  // From the trace's first event.
  double duration = 0;
  uint8_t depth = 0;  // Slices nest, and each comes before those inside it.
  std::optional<int32_t> instruction;
  std::optional<size_t> node;
  std::optional<size_t> group;  // The partition, for a delegate call and what lies in it.
  bool is_in_delegate = false;  // The backend's own event.
};

struct TimelineCall {
  size_t run = 0;  // An index into Trace::runs.
  std::vector<TimelineSlice> slices;
  size_t number = 0;  // Among the trace's calls, with those that were skipped.
  size_t sample = 0;  // An index into MethodOverview::call_times.
};

struct ArenaBlock {
  int32_t first = 0;  // Instructions, both included; from -1 to their count.
  int32_t last = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  std::string label;
  std::optional<size_t> node;
  bool is_overwritten = false;
  std::string state_name;  // Empty unless it is a buffer that the file names.
};

struct ArenaMap {
  uint32_t id = 0;
  uint64_t bytes = 0;
  uint64_t lower_bound = 0;
  int32_t peak_instruction = 0;
  std::vector<ArenaBlock> blocks;
};

struct MethodOverview {
  std::string name;
  bool has_edges = true;  // A trace alone has none.
  std::vector<NodeGroup> groups;
  std::vector<OverviewNode> nodes;  // Each after those that it reads.
  std::vector<OtherCost> other_costs;

  /// If its calls differ in shape, all times are those of the commonest, and `other_shapes` has the
  /// method once more for each of the rest.
  std::string shapes;
  std::vector<MethodOverview> other_shapes;

  size_t calls = 0;
  size_t unfinished_calls = 0;  // Of those: they failed, or the tracer lost their end.
  std::optional<Distribution> latency;
  double settled_latency = 0;          // As Timing::settled.
  bool starts_slowly = false;          // So the first call does not count towards that.
  std::vector<double> call_times;      // The first call's comes first.
  std::vector<TimelineCall> timeline;  // In the order of the trace.

  size_t instructions = 0;
  std::vector<ArenaMap> arenas;  // Only with a program.
  /// By instruction: the planned bytes that are alive, or without a program those of the graph's
  /// values. Empty if neither is known.
  std::vector<uint64_t> live_bytes;

  size_t count_delegate_calls() const;

  /// The node's inputs, each led back through conversions to a node that is drawn.
  std::vector<NodeEdge> drawn_inputs(const OverviewNode& node) const;
};

/// One call of a language model.
struct TokenStep {
  int64_t position = 0;
  int64_t tokens = 0;  // Zero for a prompt of unknown length.
  double time = 0;
};

struct ModelOverview {
  std::optional<uint64_t> program_bytes;
  TimeUnit unit = TimeUnit::Milliseconds;  // Of all times: that, or cycles.
  std::optional<Labels> labels;            // Of the trace, if there is one.
  size_t skipped_calls = 0;
  std::optional<size_t> chosen_call;
  std::vector<MethodOverview> methods;
  std::vector<TimelineCall> loads;       // The runs that load methods.
  std::vector<TokenStep> token_steps;    // In the order of the trace.
  std::vector<MethodEvidence> evidence;  // For each method of the program.
  std::optional<Verification> verification;
  std::optional<Comparison> comparison;
  std::optional<Sizes> sizes;
  std::vector<std::string> notes;
};

struct OverviewOptions {
  std::string method;  // Keeps only this one.
  std::optional<TimeUnit> source_unit;
  size_t skipped_calls = 0;           // Leaves out this many first calls, as a warm-up.
  std::optional<size_t> chosen_call;  // One that the timeline must have, by its number.
  bool keeps_all_calls = false;       // In the timeline. Otherwise as many as a page can carry.
  bool splits_by_shapes = true;
  bool maps_memory = true;  // Otherwise a program is not verified, and gets no arenas.
  bool compares_values = true;
  bool ranks_layers = false;  // Of a quantized record, if there is a float .pt2.
  bool diagnoses = true;      // Otherwise overview_of_files leaves out the sizes and the diagnosis.
};

/// Any of the sources may be missing, but not all. It leaves the sizes to the caller. What
/// cannot be worked out, such as a comparison, becomes a note.
ModelOverview overview_of(const CompareSources& sources, const OverviewOptions& options = {});

}  // namespace etlens
