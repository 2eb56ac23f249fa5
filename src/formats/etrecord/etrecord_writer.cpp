#include <etlens/core/error.h>
#include <etlens/core/json_writer.h>
#include <etlens/formats/etrecord/etrecord_writer.h>
#include <etlens/formats/etrecord/record_entries.h>
#include <etlens/formats/graph_json/graph_json.h>
#include <etlens/formats/pickle/torch_pickle_writer.h>

namespace etlens {
namespace {

// The tensor constants, or else the state dict, which has the parameters and buffers.
ByteChain saved_weights(const Model& model, bool constants) {
  using Kind = PortRole::Kind;
  TorchPickleWriter pickle;
  pickle.dict([&] {
    for (const PortRole& role : model.exported.input_roles) {
      if (role.target.empty() || (role.kind == Kind::Constant) != constants) continue;
      const auto found = model.weights.find(role.target);
      require(found != model.weights.end(), "there is no data for the weight {}", role.target);
      pickle.value(role.target);
      role.kind == Kind::Parameter ? pickle.parameter(found->second) : pickle.value(found->second);
    }
  });
  return std::move(pickle).finish();
}

// Takes the tree's leaves off the front of `leaves`. A class of the user's becomes a tuple.
void pickle_tree(TorchPickleWriter& pickle, const TreeSpec& tree, std::span<const Value>& leaves) {
  const bool is_dict =
      tree.kind == TreeSpec::Kind::Dict && tree.keys.size() == tree.children.size();
  const auto write_children = [&] {
    for (size_t i = 0; i < tree.children.size(); ++i) {
      if (is_dict) {
        const std::string& key = tree.keys[i];
        const std::optional<int64_t> number = parse_integer(key);
        pickle.value(number ? Value(*number) : Value(key.substr(1, key.size() - 2)));
      }
      pickle_tree(pickle, tree.children[i], leaves);
    }
  };
  if (tree.kind == TreeSpec::Kind::Leaf) {
    pickle.value(leaves.front());
    leaves = leaves.subspan(1);
  } else if (is_dict) {
    pickle.dict(write_children);
  } else if (tree.kind == TreeSpec::Kind::List) {
    pickle.list(write_children);
  } else {
    pickle.tuple(write_children);
  }
}

ByteChain saved_tree(const TreeSpec& tree, std::span<const Value> leaves) {
  TorchPickleWriter pickle;
  pickle_tree(pickle, tree, leaves);
  return std::move(pickle).finish();
}

TreeSpec flat_tree(TreeSpec::Kind kind, size_t leaf_count) {
  return {.kind = kind, .children = std::vector<TreeSpec>(leaf_count)};
}

// The pair (args, kwargs), or no bytes.
ByteChain saved_example_inputs(const Model& model) {
  using Kind = TreeSpec::Kind;
  if (!model.sample_inputs) return {};
  const std::vector<Value>& inputs = *model.sample_inputs;
  const std::optional<TreeSpec>& tree = model.exported.input_tree;
  if (tree && tree->leaf_count() == inputs.size()) return saved_tree(*tree, inputs);
  return saved_tree(
      {.kind = Kind::Tuple, .children = {flat_tree(Kind::Tuple, inputs.size()), {Kind::Dict}}},
      inputs);
}

// An object with a member for each entry, whose value `write(json, value)` writes.
template <class Map, class Write>
void write_map(JsonWriter& json, const Map& map, Write write) {
  json.object([&] {
    for (const auto& entry : map) write(json.key(format("{}", entry.first)), entry.second);
  });
}

constexpr auto kWriteAsIs = [](JsonWriter& json, const auto& content) { json.value(content); };

void write_handles(JsonWriter& json, const MappedInstruction& instruction) {
  const bool is_single = !instruction.is_list && instruction.handles.size() == 1;
  is_single ? json.value(instruction.handles[0]) : json.value(instruction.handles);
}

void write_delegate_map(JsonWriter& json, const DelegateDebugMap& delegate) {
  json.object([&] {
    json.field("name", delegate.backend);
    write_map(json.key("delegate_map"), delegate.handles_by_event, kWriteAsIs);
  });
}

void add_maps(ZipWriter& archive, const std::map<std::string, const DebugMap*>& maps) {
  const auto add = [&](std::string_view entry, auto part, auto write) {
    JsonWriter json(JsonStyle::Compact);
    write_map(json, maps,
              [&](JsonWriter&, const DebugMap* x) { write_map(json, x->*part, write); });
    archive.add(entry, std::move(json).finish());
  };
  add(record_entries::kHandleMap, &DebugMap::instructions, write_handles);
  add(record_entries::kDelegateMap, &DebugMap::delegates, write_delegate_map);
  add(record_entries::kOutputCountMap, &DebugMap::delegate_output_counts, kWriteAsIs);
}

ByteChain record_archive(std::span<const Model> models, std::span<const DebugMap> maps) {
  require(models.size() == maps.size(), "there are {} methods, but {} maps", models.size(),
          maps.size());
  ZipWriter archive;
  archive.add(record_entries::kMarker, "");
  std::map<std::string, const DebugMap*> maps_by_method;
  for (size_t i = 0; i < models.size(); ++i) {
    const Model& model = models[i];
    maps_by_method[model.name] = &maps[i];
    const std::string entry = format("{}/{}", record_entries::kEdgeGraph, model.name);
    archive.add(entry, edge_graph_json(model.exported));
    archive.add(entry + record_entries::kStateDictSuffix,
                saved_weights(model, /*constants=*/false));
    archive.add(entry + record_entries::kConstantsSuffix, saved_weights(model, /*constants=*/true));
    archive.add(entry + record_entries::kExampleInputsSuffix, saved_example_inputs(model));
    if (model.sample_inputs && (models.size() == 1 || model.name == "forward")) {
      const std::vector<Value>& inputs = *model.sample_inputs;
      archive.add(record_entries::kRepresentativeInputs,
                  saved_tree(flat_tree(TreeSpec::Kind::List, inputs.size()), inputs));
    }
  }
  add_maps(archive, maps_by_method);
  return std::move(archive).finish();
}

}  // namespace

void write_etrecord(std::span<const Model> lowered, std::span<const DebugMap> maps,
                    const std::string& path) {
  OutputFile file(path);
  in_file(path, "Compile the model without a record",
          [&] { record_archive(lowered, maps).write(file); });
  file.commit();
}

}  // namespace etlens
