#include <etlens/core/error.h>
#include <etlens/core/json_writer.h>
#include <etlens/formats/json.h>
#include <etlens/formats/read_checks.h>
#include <etlens/formats/tree_spec_text.h>

namespace etlens {
namespace {

constexpr int kMaxTreeDepth = 100;

std::vector<std::string> dict_keys_from_json(std::string_view context) {
  const JsonDocument document(context);
  std::vector<std::string> keys;
  for (const Json& key : document.root().items()) {
    keys.push_back(key.is_string() ? format("'{}'", key.as_string())
                                   : std::to_string(key.to_int().value_or(std::ssize(keys))));
  }
  return keys;
}

TreeSpec tree_from_json(const Json& node, int depth) {
  require(depth < kMaxTreeDepth, "containers nest more than {} deep", kMaxTreeDepth);
  TreeSpec spec;
  const std::optional<Json> type_field = node.find("type");
  if (!type_field) return spec;
  const std::string_view type = type_field->as_string();
  spec.python_type = type;
  const std::optional<Json> context = node.find("context");
  spec.python_context = context && context->is_string() ? context->as_string() : "null";
  if (type == "builtins.tuple") {
    spec.kind = TreeSpec::Kind::Tuple;
  } else if (type == "builtins.list") {
    spec.kind = TreeSpec::Kind::List;
  } else if (type == "builtins.dict" || type == "collections.OrderedDict") {
    spec.kind = TreeSpec::Kind::Dict;
  } else {
    spec.kind = TreeSpec::Kind::Other;
    spec.type_name = type.substr(type.rfind('.') + 1);
  }
  for (const Json& child : node["children_spec"].items()) {
    spec.children.push_back(tree_from_json(child, depth + 1));
  }
  if (spec.kind == TreeSpec::Kind::Dict) {
    spec.keys = dict_keys_from_json(node["context"].as_string());
  }
  return spec;
}

// node := "$" | kind count ("#" leaves)* "(" children ")". The counts are redundant.
class CompactTreeParser {
 public:
  explicit CompactTreeParser(std::string_view text) : rest_(text) {}

  TreeSpec parse(int depth) {
    require(depth < kMaxTreeDepth, "containers nest more than {} deep", kMaxTreeDepth);
    TreeSpec spec;
    if (accept('$')) return spec;
    spec.kind = TreeSpec::Kind::Other;
    if (accept('T') || accept('N')) {
      spec.kind = TreeSpec::Kind::Tuple;
    } else if (accept('L')) {
      spec.kind = TreeSpec::Kind::List;
    } else if (accept('D')) {
      spec.kind = TreeSpec::Kind::Dict;
    } else {
      require(accept('C') && accept('('), "unknown container");
      spec.type_name = take_until(")");
    }
    take_until("(");
    while (!accept(')')) {
      if (spec.kind == TreeSpec::Kind::Dict) {
        spec.keys.push_back(accept('\'') ? format("'{}'", take_until("':")) : take_until(":"));
      }
      spec.children.push_back(parse(depth + 1));
      accept(',');
    }
    return spec;
  }

 private:
  bool accept(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string take_until(std::string_view end) {
    const size_t at = rest_.find(end);
    require(at != std::string_view::npos, "unfinished container");
    std::string taken(rest_.substr(0, at));
    rest_.remove_prefix(at + end.size());
    return taken;
  }

  std::string_view rest_;
};

std::string dict_keys_json(const std::vector<std::string>& keys) {
  return json_text(JsonStyle::Python, [&](JsonWriter& json) {
    json.array(keys, [&](const std::string& key) {
      key.starts_with('\'') ? json.value(key.substr(1, key.size() - 2))
                            : json.value(parse_integer(key));
    });
  });
}

void write_tree(JsonWriter& json, const TreeSpec& spec) {
  std::optional<std::string> type;
  std::optional<std::string> context;
  if (!spec.python_type.empty()) {
    type = spec.python_type;
    context = spec.python_context;
  } else if (spec.kind == TreeSpec::Kind::Dict) {
    type = "builtins.dict";
    context = dict_keys_json(spec.keys);
  } else if (spec.kind != TreeSpec::Kind::Leaf) {
    type = spec.kind == TreeSpec::Kind::List ? "builtins.list" : "builtins.tuple";
    context = "null";
  }
  json.object([&] {
    json.field("type", type);
    json.field("context", context);
    json.array("children_spec", spec.children, [&](const TreeSpec& x) { write_tree(json, x); });
  });
}

}  // namespace

std::string tree_spec_json(const TreeSpec& spec) {
  return json_text(JsonStyle::Python, [&](JsonWriter& json) {
    json.array([&] {
      json.value(1);  // The protocol's version.
      write_tree(json, spec);
    });
  });
}

std::optional<TreeSpec> parse_tree_spec(std::string_view text) {
  if (text.empty()) return std::nullopt;
  int64_t version = 0;
  std::optional<TreeSpec> spec;
  try {
    if (!text.starts_with('[')) return CompactTreeParser(text).parse(0);
    const JsonDocument document(text);
    const std::vector<Json> version_and_tree = document.root().items();
    if (version_and_tree.size() != 2) return std::nullopt;
    version = version_and_tree[0].as_int();
    spec = tree_from_json(version_and_tree[1], 0);
  } catch (const Error&) {
    spec.reset();
  }
  require_known_version("the pytree protocol", version, 1);
  return spec;
}

}  // namespace etlens
