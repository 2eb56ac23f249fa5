#include <algorithm>
#include <set>

#include <etlens/analysis/inspect/attributor.h>
#include <etlens/analysis/join/delegate_layers.h>
#include <etlens/analysis/size/stored_data.h>
#include <etlens/core/error.h>
#include <etlens/delegates/registry.h>
#include <etlens/program/operands.h>

namespace etlens {
namespace {

StoredItem stored_tensor(const Bytes& bytes, DType dtype, const Dims& sizes) {
  return {.kind = format("constants ({})", name_of(dtype)),
          .bytes = bytes,
          .type = type_string(dtype, sizes),
          .dtype = dtype,
          .sizes = sizes};
}

std::vector<ValueId> values_in_use(const Method& method) {
  std::vector<ValueId> ids = method.outputs;
  for (const Instruction& instruction : method.instructions) {
    std::ranges::copy(values_named_by(instruction), std::back_inserter(ids));
  }
  return with_lists_opened(method, ids);
}

// A number keeps apart the tensors that have only their type to go by.
void name_the_nameless(std::vector<StoredItem>& items) {
  std::map<std::string, int> counts;
  for (StoredItem& item : items) {
    if (!item.name.tensor.empty() || item.type.empty()) continue;
    const std::string module = item.name.module.value_or("");
    const std::string name = module.empty() ? item.type : format("{}: {}", module, item.type);
    const int count = ++counts[name];
    item.name.tensor = count == 1 ? name : format("{} #{}", name, count);
  }
}

class StoredDataCollector {
 public:
  StoredDataCollector(const Program* program, const std::vector<NamedData>& weight_files,
                      const Record* record)
      : program_(program), record_(record) {
    if (program != nullptr) tables_.push_back(&program->named_data);
    for (const NamedData& table : weight_files) tables_.push_back(&table);
  }

  StoredData collect() && {
    if (program_ != nullptr) {
      for (const Method& method : program_->methods) add_method(method);
    }
    add_unused_entries();
    if (!missing_keys_.empty()) {
      notes_.push_back(format("Not counted: {} in a .ptd that was not given.",
                              counted(missing_keys_.size(), "tensor")));
    }
    StoredData data{.missing_tensors = missing_keys_.size(), .notes = std::move(notes_)};
    for (const auto& [key, bytes] : missing_keys_) data.missing_bytes += bytes;
    for (auto& [range, item] : items_) {
      const bool is_constant = item.role == Role::Weight && !item.methods.empty();
      if (is_constant && !used_.contains(&item)) item.kind = "constants (unused)";
      data.items.push_back(std::move(item));
    }
    std::ranges::stable_sort(data.items, {}, &StoredItem::role);
    name_the_nameless(data.items);
    return data;
  }

 private:
  using Role = StoredItem::Role;

  // Returns the item that is kept for those bytes, or null if there are none.
  StoredItem* add(StoredItem&& item, std::string_view method) {
    if (item.bytes.empty()) return nullptr;
    const std::pair range(item.bytes.data(), item.bytes.size());
    const std::string backend = item.backend;
    StoredItem& kept = items_.try_emplace(range, std::move(item)).first->second;
    if (kept.backend.empty()) kept.backend = backend;  // A table that a delegate packs too.
    if (!method.empty() && (kept.methods.empty() || kept.methods.back() != method)) {
      kept.methods.emplace_back(method);
    }
    return &kept;
  }

  Bytes named_bytes(const std::string& key, uint64_t expected_size) {
    for (const NamedData* table : tables_) {
      const auto entry = table->entries.find(key);
      if (entry != table->entries.end()) return entry->second.bytes;
    }
    missing_keys_.emplace(key, expected_size);
    return {};
  }

  void add_method(const Method& method) {
    MethodAttribution origins;
    if (record_ != nullptr) origins = attribute_method(*program_, method, record_);
    namer_.reset();
    if (origins.graph) namer_.emplace(origins.graph->exported());
    std::map<ValueId, StoredItem*> constants;
    for (ValueId id = 0; id < std::ssize(method.values); ++id) {
      const TensorSpec* tensor = method.tensor(id);
      if (tensor == nullptr || !tensor->has_contents()) continue;
      if (StoredItem* item = add_tensor(*tensor, method.name)) constants[id] = item;
    }
    for (const ValueId id : values_in_use(method)) {
      if (const auto used = constants.find(id); used != constants.end()) used_.insert(used->second);
    }
    for (size_t index = 0; index < method.instructions.size(); ++index) {
      if (const auto* call = std::get_if<KernelCall>(&method.instructions[index])) {
        describe_operands(method, *call, constants,
                          origins.graph ? origins.instructions[index].node : nullptr);
      }
    }
    find_scales_of_tables(method, constants);
    std::map<int32_t, int32_t> first_calls;  // By delegate.
    for (int32_t index = 0; index < std::ssize(method.instructions); ++index) {
      if (const auto* call = std::get_if<DelegateCall>(&method.instructions[index]))
        first_calls.emplace(call->delegate, index);
    }
    for (int32_t i = 0; i < std::ssize(method.delegates); ++i)
      add_delegate(method.delegates[i], method.name, origins.graph.get(), first_calls[i]);
    if (origins.graph) name_the_rest(method.name);
  }

  StoredItem* add_tensor(const TensorSpec& tensor, std::string_view method) {
    StoredItem item =
        stored_tensor(tensor.data ? *tensor.data : named_bytes(tensor.name, tensor.nbytes()),
                      tensor.dtype, tensor.sizes);
    if (!tensor.name.empty()) item.name = WeightName::of_path(tensor.name);
    if (tensor.placement) {
      item.role = Role::State;
      item.kind = "initial state";
    }
    return add(std::move(item), method);
  }

  void describe_operands(const Method& method, const KernelCall& call,
                         const std::map<ValueId, StoredItem*>& constants, const Node* node) {
    const bool is_quantized = method.operators[call.op].name.find("quant") != std::string::npos;
    std::vector<StoredItem*> operands;
    for (const ValueId id : with_lists_opened(method, operands_of(method, call).inputs)) {
      const auto found = constants.find(id);
      if (found == constants.end()) continue;
      StoredItem& item = *operands.emplace_back(found->second);
      if (!is_quantized) continue;
      if (size_of(item.dtype) == 1) item.is_quantized = true;
      if (is_floating(item.dtype) && id != call.args.front()) item.role = Role::Scales;
    }
    name_operands(operands, node);
  }

  // A quantized table may be two plain lookups by the same indices: of integers, and of far fewer
  // scales.
  static void find_scales_of_tables(const Method& method,
                                    const std::map<ValueId, StoredItem*>& constants) {
    constexpr int64_t kLeastBytesPerScale = 8;
    std::map<ValueId, std::vector<StoredItem*>> tables;  // By their indices.
    for (const Instruction& instruction : method.instructions) {
      const auto* call = std::get_if<KernelCall>(&instruction);
      if (call == nullptr || method.operators[call->op].name != "aten::embedding" ||
          call->args.size() < 2)
        continue;
      const auto table = constants.find(call->args[0]);
      if (table != constants.end() && table->second->sizes.size() == 2)
        tables[call->args[1]].push_back(table->second);
    }
    for (const auto& [indices, items] : tables) {
      for (StoredItem* levels : items) {
        for (StoredItem* scales : items) {
          if (size_of(levels->dtype) > 1 || !is_floating(scales->dtype) ||
              scales->sizes[0] != levels->sizes[0] ||
              scales->sizes[1] > levels->sizes[1] / kLeastBytesPerScale) {
            continue;
          }
          levels->is_quantized = true;
          scales->role = Role::Scales;
        }
      }
    }
  }

  // An item that several nodes read keeps the first name that places it in a module.
  void name_operands(const std::vector<StoredItem*>& operands, const Node* node) const {
    if (node == nullptr || !namer_ || operands.empty()) return;
    std::vector<int64_t> counts;
    counts.reserve(operands.size());
    for (const StoredItem* item : operands) counts.push_back(element_count(item->sizes));
    const std::vector<WeightName> names = namer_->names_at(*node, counts);
    for (size_t i = 0; i < operands.size(); ++i) {
      WeightName& name = operands[i]->name;
      const bool gains_module = name.module.value_or("").empty() && !names[i].tensor.empty();
      if (name.tensor.empty() || gains_module) name = names[i];
    }
  }

  // Those that no node's edges lead to, such as the weights of a branch or a loop.
  void name_the_rest(const std::string& method) {
    const Record::MethodEntry* entry = record_->find_method(method);
    std::optional<TensorsByName> weights;
    for (auto& [range, item] : items_) {
      if (entry == nullptr || item.role == Role::Blob || item.role == Role::Scales) continue;
      if (!item.name.tensor.empty() || item.methods.back() != method) continue;
      if (!weights) weights = record_->weights(entry->graph_name);
      if (const auto name = name_by_content(*weights, item.bytes)) item.name = *name;
    }
  }

  void add_delegate(const Delegate& delegate, const std::string& method, const MethodGraph* graph,
                    int32_t instruction) {
    try {
      if (const auto payload = format_of(delegate.backend).read(delegate)) {
        return add_payload(*payload, delegate.backend, method,
                           link_layers(*payload, graph, instruction));
      }
    } catch (const Error& error) {
      notes_.push_back(format("A blob of {} is counted whole: {}.", method, error.cause()));
    }
    add({.role = Role::Blob,
         .kind = format("{} ({})", kDelegateBlobsKind, delegate.backend),
         .bytes = delegate.blob,
         .backend = delegate.backend},
        method);
  }

  void add_payload(const Payload& payload, const std::string& backend, const std::string& method,
                   const std::vector<LinkedLayer>& linked) {
    for (const PayloadSection& section : payload.sections) {
      add({.role = Role::Blob,
           .kind = delegate_kind(backend, section.name),
           .bytes = section.bytes,
           .backend = backend,
           .inline_scale_bytes = section.scale_bytes},
          method);
    }
    std::vector<StoredItem*> weights;  // By value.
    weights.reserve(payload.values.size());
    for (const PayloadValue& value : payload.values) {
      weights.push_back(value.constant ? add(delegate_weight(value, backend), method) : nullptr);
    }
    used_.insert(weights.begin(), weights.end());
    name_weights(payload, weights, linked);
    for (size_t i = 0; i < weights.size(); ++i) {
      const PayloadValue& value = payload.values[i];
      if (!value.scales) continue;
      const Bytes stored = bytes_of_constant(*value.scales);
      add({.role = Role::Scales,
           .kind = delegate_kind(backend, "scales"),
           .bytes = stored,
           .name = weights[i] != nullptr ? weights[i]->name : WeightName(),
           .type = "scales of " + type_string(value),
           .dtype = value.scale_dtype,
           .sizes = {static_cast<int64_t>(stored.size() / size_of(value.scale_dtype))},
           .backend = backend},
          method);
    }
  }

  Bytes bytes_of_constant(const PayloadConstant& constant) {
    return constant.key.empty() ? constant.bytes : named_bytes(constant.key, constant.named_size);
  }

  StoredItem delegate_weight(const PayloadValue& value, const std::string& backend) {
    const auto element = value.packed_type.empty() ? name_of(value.dtype) : value.packed_type;
    return {.role = value.is_scales ? Role::Scales : Role::Weight,
            .kind = delegate_kind(backend,
                                  value.is_scales ? "scales" : format("weights ({})", element)),
            .bytes = bytes_of_constant(*value.constant),
            .type = type_string(value),
            .dtype = value.dtype,
            .sizes = value.sizes,
            .is_quantized = value.quantized != Quantized::No,
            .original_order = value.original_order,
            .backend = backend};
  }

  void name_weights(const Payload& payload, const std::vector<StoredItem*>& weights,
                    const std::vector<LinkedLayer>& linked) const {
    for (size_t index = 0; index < linked.size(); ++index) {
      if (linked[index].nodes.empty()) continue;
      std::vector<StoredItem*> operands;
      for (const std::optional<size_t>& input : payload.layers[index].inputs) {
        if (input && weights[*input] != nullptr) operands.push_back(weights[*input]);
      }
      name_operands(operands, linked[index].nodes.front().node);
    }
  }

  // Those of blobs that are not opened, and all of a .ptd that comes without its program.
  void add_unused_entries() {
    for (const NamedData* table : tables_) {
      for (const auto& [key, entry] : table->entries) {
        StoredItem item{.kind = "named data", .bytes = entry.bytes, .name = {key}};
        if (entry.layout) {
          item = stored_tensor(entry.bytes, entry.layout->dtype, entry.layout->sizes);
          item.name = WeightName::of_path(key);
        }
        add(std::move(item), "");
      }
    }
  }

  const Program* program_;
  const Record* record_;
  std::vector<const NamedData*> tables_;
  std::optional<WeightNamer> namer_;  // Of the method at hand.
  // In the order of addresses, and so within each file in the file's own.
  std::map<std::pair<const std::byte*, size_t>, StoredItem> items_;
  std::set<const StoredItem*> used_;              // By an instruction, or as an output.
  std::map<std::string, uint64_t> missing_keys_;  // With their sizes.
  std::vector<std::string> notes_;
};

}  // namespace

std::string delegate_kind(std::string_view backend, std::string_view part) {
  return format("{} {}", format_of(backend).facts.name, part);
}

StoredData stored_data_of(const Program* program, const std::vector<NamedData>& weight_files,
                          const Record* record) {
  return StoredDataCollector(program, weight_files, record).collect();
}

}  // namespace etlens
