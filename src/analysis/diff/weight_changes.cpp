#include <map>
#include <set>

#include <etlens/analysis/diff/weight_changes.h>
#include <etlens/analysis/join/node_matching.h>
#include <etlens/delegates/registry.h>

namespace etlens {
namespace {

using WeightList = std::vector<const BuildWeight*>;

std::string_view bytes_spanned(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data), tensor.span_bytes()};
}

bool are_equal_weights(const BuildWeight& a, const BuildWeight& b) {
  if (a.type != b.type) return false;
  const bool are_laid_out_alike = a.values.strides == b.values.strides;
  return (are_laid_out_alike && bytes_spanned(a.values) == bytes_spanned(b.values)) ||
         same_bits(a.values, b.values);
}

// Pairs each new weight with an old one of its name that `accepts` takes, and drops the pairs.
template <class Accepts>
void pair_by_name(WeightList& before, WeightList& after, Accepts accepts) {
  std::multimap<std::string_view, const BuildWeight**> by_name;
  for (const BuildWeight*& weight : before) by_name.emplace(weight->name.tensor, &weight);
  for (const BuildWeight*& weight : after) {
    const auto [first, last] = by_name.equal_range(weight->name.tensor);
    for (auto old = first; old != last; ++old) {
      if (!accepts(**old->second, *weight)) continue;
      *old->second = weight = nullptr;
      by_name.erase(old);
      break;
    }
  }
  std::erase(before, nullptr);
  std::erase(after, nullptr);
}

size_t hash_of_values(const BuildWeight& weight) {
  return std::hash<std::string_view>()(bytes_spanned(weight.values));
}

// The names under which no renumbering can have put other values: all, if no name came or went, and
// else those whose weights only changed places among themselves.
std::set<std::string_view> names_not_renumbered(const WeightList& before, const WeightList& after) {
  std::map<std::string_view, OldAndNew<size_t>> hashes;
  for (const BuildWeight* old : before) hashes[old->name.tensor].before = hash_of_values(*old);
  for (const BuildWeight* now : after) hashes[now->name.tensor].after = hash_of_values(*now);
  size_t dropped = std::erase_if(
      hashes, [](const auto& entry) { return !entry.second.before || !entry.second.after; });
  while (dropped > 0) {
    std::set<std::optional<size_t>> old_hashes;
    std::set<std::optional<size_t>> new_hashes;
    for (const auto& [name, hash] : hashes) {
      old_hashes.insert(hash.before);
      new_hashes.insert(hash.after);
    }
    dropped = std::erase_if(hashes, [&](const auto& entry) {
      return !new_hashes.contains(entry.second.before) || !old_hashes.contains(entry.second.after);
    });
  }
  std::set<std::string_view> names;
  for (const auto& entry : hashes) names.insert(entry.first);
  return names;
}

// Only in order, as renumbering keeps the order.
void drop_renamed(WeightList& before, WeightList& after) {
  const auto summaries_of = [](const WeightList& weights) {
    std::vector<NodeSummary> summaries;
    for (const BuildWeight* weight : weights) {
      summaries.push_back({.op = std::to_string(hash_of_values(*weight)), .is_operator = false});
    }
    return summaries;
  };
  if (before.empty() || after.empty()) return;
  const std::set<std::string_view> kept = names_not_renumbered(before, after);
  const NodeMatching matching = match_nodes(summaries_of(before), summaries_of(after));
  for (size_t i = 0; i < before.size(); ++i) {
    if (!matching.new_of_old[i]) continue;
    const size_t j = *matching.new_of_old[i];
    if (kept.contains(before[i]->name.tensor) || kept.contains(after[j]->name.tensor)) continue;
    if (are_equal_weights(*before[i], *after[j])) before[i] = after[j] = nullptr;
  }
  std::erase(before, nullptr);
  std::erase(after, nullptr);
}

WeightChange change_to(const BuildWeight& weight, const BuildWeight* old) {
  WeightChange change{weight.name.tensor, weight.name.module, weight.type};
  if (weight.has_numbers) change.non_finite = count_non_finite(weight.values);
  if (old == nullptr) return change;
  change.old_type = old->type;
  const bool have_one_scale = old->type == weight.type ||
                              (is_floating(old->values.dtype) && is_floating(weight.values.dtype));
  if (weight.has_numbers && old->has_numbers && have_one_scale &&
      old->values.sizes == weight.values.sizes) {
    change.deviation = deviation_between(old->values, weight.values);
  }
  return change;
}

// In the order of the graph's inputs. Any that `tensors` has no data for are left out.
std::vector<BuildWeight> input_weights(const ExportedGraph& exported,
                                       const TensorsByName& tensors) {
  std::vector<BuildWeight> weights;
  for (const PortRole& role : exported.input_roles) {
    const auto found = tensors.find(role.target);
    if (found == tensors.end() || !found->second.has_data()) continue;
    weights.push_back(
        {WeightName::of_path(role.target), type_string(found->second), found->second});
  }
  return weights;
}

}  // namespace

std::vector<BuildWeight> weights_in(const StoredData& stored, std::string_view method) {
  std::vector<BuildWeight> weights;
  for (const StoredItem& item : stored.items) {
    const bool is_blob = item.role == StoredItem::Role::Blob;
    const auto& users = item.methods;
    const bool is_wanted = method.empty() || users.empty() ||
                           std::find(users.begin(), users.end(), method) != users.end();
    // The weights of an open format are items of their own, and the rest of its blob is the graph.
    if (!is_wanted || (is_blob && format_of(item.backend).has_layers())) continue;
    const bool has_numbers =
        !item.type.empty() && item.bytes.size() == element_count(item.sizes) * size_of(item.dtype);
    const Dims sizes = has_numbers ? item.sizes : Dims{static_cast<int64_t>(item.bytes.size())};
    weights.push_back({is_blob ? WeightName{"a blob of " + item.backend} : item.name,
                       item.type.empty() ? counted(item.bytes.size(), "byte") : item.type,
                       Tensor::view(has_numbers ? item.dtype : DType::UInt8, sizes,
                                    contiguous_strides(sizes), item.bytes),
                       has_numbers});
  }
  return weights;
}

std::vector<BuildWeight> graph_weights(const Record* record, const Model* exported,
                                       std::string_view method) {
  if (record == nullptr && exported == nullptr) return {};
  if (record == nullptr) return input_weights(exported->exported, exported->weights);
  std::vector<BuildWeight> weights;
  std::set<std::string> names;  // Each method has its own copy of a weight.
  for (const Record::MethodEntry& entry : record->methods()) {
    if (!method.empty() && entry.name != method) continue;
    for (BuildWeight& weight : input_weights(*record->shared_graph(entry.graph_name),
                                             record->weights(entry.graph_name))) {
      if (names.insert(weight.name.tensor).second) weights.push_back(std::move(weight));
    }
  }
  return weights;
}

std::vector<WeightChange> weight_changes(const std::vector<BuildWeight>& before,
                                         const std::vector<BuildWeight>& after) {
  WeightList old_left;
  WeightList new_left;
  for (const BuildWeight& weight : before) old_left.push_back(&weight);
  for (const BuildWeight& weight : after) new_left.push_back(&weight);
  pair_by_name(old_left, new_left, are_equal_weights);
  drop_renamed(old_left, new_left);

  std::vector<WeightChange> changes;
  pair_by_name(old_left, new_left, [&](const BuildWeight& old, const BuildWeight& weight) {
    changes.push_back(change_to(weight, &old));
    return true;
  });
  for (const BuildWeight* weight : new_left) changes.push_back(change_to(*weight, nullptr));
  std::stable_partition(changes.begin(), changes.end(),
                        [](const WeightChange& change) { return change.non_finite.nan > 0; });
  return changes;
}

}  // namespace etlens
