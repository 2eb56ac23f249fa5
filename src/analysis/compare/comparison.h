// What `compare` finds.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <etlens/core/statistics.h>
#include <etlens/graph/graph.h>

namespace etlens {

class MethodGraph;

/// One run of one node of the record's graph.
struct NodeRun {
  std::string node;
  std::string op;
  int64_t debug_handle = 0;
  std::optional<int32_t> instruction;
  std::optional<size_t> iteration;  // Of the innermost loop.
  std::string module;
  SourceLine source;
  bool is_delegated = false;  // If so, `instruction` is the delegate call.
};

struct WorstElement {
  Dims index;
  double actual = 0;
  double expected = 0;
};

struct Cause {
  enum class Kind { Weight, Overwritten, Clipping, Coarse, Layout, State, Backend };

  Kind kind = Kind::Weight;
  std::string message;  // Whole sentences, with the remedy.
  /// The weight, input or buffer; the node that overwrites; or the node whose result is quantized.
  std::string name;
  std::optional<int32_t> instruction;  // The one that overwrites.
  std::optional<double> fraction;      // Of the elements that are clipped.
};

/// All that it takes to run a bad operator again on its own.
struct Reproduction {
  struct NamedValue {
    std::string name;  // In the graph.
    Value value;
  };

  std::shared_ptr<const MethodGraph> graph;  // Owns `nodes`.
  /// The bad node. For a delegate call's wrong output, all the call's nodes that lead to it.
  std::vector<PlacedNode> nodes;
  /// What those nodes read from elsewhere, as the run had it; weights as the record has them.
  std::vector<NamedValue> operands;
  std::vector<NamedValue> expected;  // The reference's results of the last node.

  /// Set if one instruction computes exactly `nodes`: a kernel call, or a delegate call.
  std::optional<int32_t> instruction;
  /// A delegate call's arguments as logged, with the wrong output replaced by the expected one.
  std::vector<Value> delegate_inputs;
  std::vector<Value> delegate_outputs;

  /// Set if the fault lies in one layer of a delegate call.
  struct Layer {
    std::vector<size_t> steps;  // The blob's layers that compute it. Mostly there is one.
    Tensor expected;
    Dims order;  // The permutation of the blob's value that gives the layout of `expected`.
  };
  std::optional<Layer> layer;
};

struct Divergence {
  /// `Output` is an output beyond its tolerance that no operator is blamed for. It has no `where`.
  enum class Kind { Nan, Inf, Shape, Value, Failure, Output };

  Kind kind = Kind::Value;
  NodeRun where;
  size_t call = 0;
  std::string message;  // What is wrong, as a clause: "3 of 16 elements are wrong".
  std::optional<WorstElement> worst;
  std::optional<Cause> cause;

  bool is_quantization_loss() const {
    return cause && (cause->kind == Cause::Kind::Clipping || cause->kind == Cause::Kind::Coarse);
  }
};

/// One result of one operator.
struct ComparedRow {
  enum class Status {
    Ok,
    Wrong,
    Downstream,  ///< Right for the operands that it was given, which were wrong.
    Unchecked,   ///< An operand is unknown.
    Skipped,     ///< The operator cannot be evaluated.
  };

  struct Values {
    Tensor reference;
    Tensor actual;  // It may have another shape.
  };

  NodeRun where;
  size_t result = 0;
  Status status = Status::Ok;
  DType dtype = DType::Float32;
  Dims shape;
  std::optional<Deviation> deviation;  // From the reference, so with the inherited error.
  std::optional<double> new_error;     // From the operator, run here on the run's own operands.
  std::optional<double> tolerance;     // For `new_error`, at the element that has it.
  int64_t nan_count = 0;
  int64_t inf_count = 0;
  std::optional<Values> values;  // If asked for, of a traced result that has a reference.

  /// Least for the worst row: wrong ones, and then those with the least signal left.
  std::pair<bool, double> rank() const;
};

struct ComparedCall {
  std::string method;
  std::optional<std::string> inputs;  // Where they come from, if they are known.
  size_t checked = 0;                 // Counts of rows.
  size_t unchecked = 0;
  bool diverges = false;
};

struct ComparedOutput {
  size_t call = 0;
  size_t index = 0;
  std::string reference;               // Where the expected value comes from.
  std::optional<Deviation> deviation;  // None if the shapes differ.
  bool passed = true;
};

/// How near the outputs of all calls are to their reference, as `OutputAgreement` defines it.
struct Agreement {
  std::string reference;  // Empty if there is none.
  size_t calls = 0;
  size_t unmeasured_calls = 0;
  std::optional<double> snr_db;
  std::optional<double> kl;
  std::optional<double> same_top;
  bool has_non_finite_reference = false;  // In a call that is therefore unmeasured.
};

struct OutputBudget {
  std::optional<double> min_snr_db;
  std::optional<double> min_same_top;

  bool is_set() const { return min_snr_db || min_same_top; }

  /// A figure that was not measured, in every call, has not met it.
  bool is_met_by(const Agreement& agreement) const;
};

/// The values of a tensor before they are rounded, and the range that they are rounded into.
struct RangeHistogram {
  enum class Role { Input, Weight, Result };  // A weight is shown as the integers that are stored.

  Role role = Role::Input;
  std::string quantization;
  std::optional<std::pair<double, double>> range;  // Nothing if each call chooses its own.
  std::pair<double, double> bins;                  // Where the first starts, and the last ends.
  std::vector<uint64_t> counts;
  uint64_t clipped = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
};

/// What quantizing one layer costs the outputs.
struct LayerLoss {
  struct Part {
    double share = 0;   // Of the outputs' noise.
    double snr_db = 0;  // Of the outputs, if nothing else were quantized.
  };

  std::string name;  // Its module, and its operator where that is not enough. It is unique.
  std::string module;
  std::string node;
  std::string op;
  std::string scheme;
  std::optional<Part> weights;  // Each is absent if it is in float, or could not be measured.
  std::optional<Part> activations;
  double cost_db = 0;  // What the outputs' SNR would gain without both.
  /// If most of its loss is in an input that another quantized layer writes, that layer. The input
  /// is rounded unless both are in float.
  std::string input_from;
  std::vector<RangeHistogram> histograms;

  double share() const {
    return weights.value_or(Part()).share + activations.value_or(Part()).share;
  }
};

/// What a language model predicts after one token, beside its reference.
struct ComparedPosition {
  size_t text = 0;
  int64_t position = 0;
  int64_t token = 0;
  int64_t top = 0;
  int64_t expected_top = 0;
  double kl = 0;
  double snr_db = 0;
};

/// The first position whose SNR is under the budget's or, failing that, whose top token differs.
struct Parting {
  ComparedPosition at;
  std::optional<NodeRun> where;  // The node of the graph at which the SNR falls most.
  double snr_before_db = 0;
  double snr_after_db = 0;
};

struct Comparison {
  std::string verdict;                       // One sentence.
  std::vector<Divergence> divergences;       // Of `call`, in the order of execution.
  std::optional<Reproduction> reproduction;  // Of the first, if its operands are known.
  size_t call = 0;  // The one asked for, or else the first that diverges, or else the first.
  std::vector<ComparedRow> rows;  // Of `call`.
  std::vector<ComparedCall> calls;
  std::vector<ComparedOutput> outputs;
  std::vector<std::string> notes;

  Agreement agreement;
  OutputBudget budget;
  std::vector<LayerLoss> layers;  // Of a quantized model beside its float one, the costliest first.
  std::string ranked_method;
  size_t ranked_calls = 0;  // How many calls they were measured on.

  std::vector<ComparedPosition> positions;  // Of a language model.
  std::optional<Parting> parting;

  /// Whether the budget is met or, if none is set, no call at all diverges.
  bool passed() const;
};

/// The sentence for `Comparison::verdict`.
std::string verdict_of(const Comparison& comparison);

/// "an SNR of 28.2 dB, and the same top prediction in 95.8%", as far as those were measured.
std::string figures_of(const Agreement& agreement);

/// As in JSON: "nan", "overwritten", "downstream".
std::string_view name_of(Divergence::Kind kind);
std::string_view name_of(Cause::Kind kind);
std::string_view name_of(ComparedRow::Status status);
std::string_view name_of(RangeHistogram::Role role);

}  // namespace etlens
