// All that etlens knows of one backend. A format is a folder here and a line in registry.cpp.
#pragma once

#include <map>
#include <memory>

#include <etlens/delegates/payload.h>
#include <etlens/targets/targets.h>

namespace etlens {

/// The defaults are what is safe to assume of a backend that etlens does not know.
struct DelegateFacts {
  std::string_view backend;             // Its id in a program.
  std::string_view name;                // For messages.
  std::vector<const LayerKind*> kinds;  // Empty for a closed format.
  uint64_t tail_padding = 0;            // How far its kernels may read past the end of a tensor.
  bool may_use_half_precision = true;   // For a float32 graph, as accelerators do.
  bool can_run = false;                 // Its payloads implement `to_graph`.
  bool spells_out_keys = false;         // A blob holds the key of all the named data that it uses.
  bool is_in_stock_runtime = false;
  std::string_view partitioner;  // In Python, if it is one to recommend for float products.
  std::string_view target_name;  // For `compile --target`, if the format has a `target`.
  /// A linear layer's dynamic input gets a scale for each token, even if the graph has one for all.
  bool chooses_scales_by_token = false;
  /// Its layers have no debug handles, so order and values link them with the record's nodes.
  bool lacks_debug_handles = false;
  bool packs_weights = true;  // Into RAM. Otherwise it reads them where they lie in the file.
  /// For `doctor`, as whole sentences: where to learn why its partitioner left an operator outside,
  /// and how to quantize for it.
  std::string_view fallback_advice;
  std::string_view quantization_advice;
};

/// What the name of an event inside a delegate call says.
struct DelegateEvent {
  std::string_view title;      // Without what numbers it.
  bool is_recognized = false;  // It has the form of this backend's names.
  /// Those that may report under this name. The one that it is named after comes first.
  std::vector<const LayerKind*> kinds;
  std::optional<size_t> layer;  // Without it, events are aligned with layers by their kinds.
  std::optional<int64_t> debug_handle;
  std::optional<Quantized> input;
  bool moves_data = false;          // The backend may add such a step for no layer.
  std::optional<int64_t> event_id;  // As in `PayloadLayer`.
  bool is_of_no_layer = false;      // A stage of the whole call, such as copying its inputs.
  /// For an event on a device's own clock: the name of the event during which the host waits for
  /// it.
  std::string_view awaited_in;
  bool is_shown_by_title = false;  // Its whole name is not for reading.
};

/// Why a call cannot work on any runtime.
struct CallFault {
  std::string_view kind;  // Of `verify`'s finding.
  std::string cause;
  std::string remedy;
};

/// An operator that was left outside the delegate.
struct Fallback {
  std::string_view op;  // Its base name.
  bool gives_float32 = false;
  bool is_graph_known = false;  // Otherwise a trace alone shows the method.
  std::function<bool(std::string_view op)> method_uses;
  bool is_left_by_etlens = false;  // And not by upstream's partitioner.
};

/// The base class is the format of a backend that etlens does not know, whose calls are opaque.
class DelegateFormat {
 public:
  explicit DelegateFormat(DelegateFacts its_facts = {});
  virtual ~DelegateFormat() = default;

  /// Null if the format does not open blobs. Throws for one that is damaged or too new.
  virtual std::unique_ptr<const Payload> read(const Delegate&) const { return nullptr; }

  /// How many of a call's arguments are outputs, if the blob says. Never throws for a damaged one.
  virtual std::optional<size_t> output_count(const Delegate& delegate) const;

  /// For programs that the release `oldest` can run. Null if etlens cannot compile for the backend.
  virtual const Target* target(Release /*oldest*/) const { return nullptr; }

  /// Whether `target` as a rule takes an operator, by its base name, that upstream leaves outside.
  virtual bool target_takes(std::string_view /*op*/) const { return false; }

  /// Whether etlens wrote the blob. Never throws for a damaged one.
  virtual bool is_from_etlens(const Delegate&) const { return false; }

  /// Whether it may compute a float32 graph in float16. Never throws for a damaged blob.
  virtual bool may_use_half_precision(const Delegate&) const {
    return facts.may_use_half_precision;
  }
  /// Why etlens cannot run the blob, as a clause. Empty if it can.
  std::string obstacle_to_running(const Delegate& delegate) const;
  /// The method must be well formed.
  virtual std::optional<CallFault> fault_of(const Method&, const DelegateCall&) const { return {}; }

  /// `doctor`'s remedies, as whole sentences.
  virtual std::string remedy_for_fallback(const Fallback& fallback) const;
  virtual std::string remedy_for_copied_weights() const;

  /// For an event of the backend itself, or of our emulation of it. The result views `name`.
  DelegateEvent parse_event(std::string_view name) const;

  /// The kinds that the node may become; none if it leaves no layer of its own.
  const std::vector<const LayerKind*>& kinds_for(const Node& node) const;
  bool may_become(const Node& node, const LayerKind& kind) const;
  bool may_become(const Node& node, LayerKind::Role role) const;

  bool has_layers() const { return !facts.kinds.empty(); }

  const DelegateFacts facts;

 protected:
  /// Null if the format has no such kind.
  virtual const LayerKind* kind_named(std::string_view name) const;
  /// By default, it only drops a number such as " #2".
  virtual DelegateEvent parse_backend_event(std::string_view name) const;

 private:
  std::map<std::string_view, std::vector<const LayerKind*>> kinds_by_op_;
};

/// The format of a backend whose blobs tell only what their parts are.
class ClosedFormat : public DelegateFormat {
 public:
  using DelegateFormat::DelegateFormat;
  std::unique_ptr<const Payload> read(const Delegate& delegate) const final;

 private:
  /// Sets the payload's sections and memory, or leaves a blob of an unknown form without any.
  virtual void describe(const Bytes& blob, Payload& payload) const = 0;
};

/// Calls `read`, and says of any error that it is in that format's blob.
std::unique_ptr<const Payload> reading_blob(
    const DelegateFormat& delegate_format,
    const std::function<std::unique_ptr<const Payload>()>& read);

/// The text of a compile spec. Empty if there is none of that key.
std::string_view compile_spec(const Delegate& delegate, std::string_view key);

/// "Add [node 3, handle 12]": the name of a layer's event when etlens runs the payload.
std::string emulated_event_name(const PayloadLayer& layer, size_t index);

}  // namespace etlens
