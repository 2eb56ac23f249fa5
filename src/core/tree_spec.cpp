#include <etlens/core/text.h>
#include <etlens/core/tree_spec.h>

namespace etlens {
namespace {

class TreePrinter {
 public:
  explicit TreePrinter(const std::function<std::string(size_t)>& leaf) : leaf_(leaf) {}

  std::string print(const TreeSpec& spec) {
    if (spec.kind == TreeSpec::Kind::Leaf) return leaf_(next_leaf_++);
    const std::string items = join(children(spec, spec.kind != TreeSpec::Kind::Dict));
    switch (spec.kind) {
      case TreeSpec::Kind::Tuple:
        return format("({}{})", items, spec.children.size() == 1 ? "," : "");
      case TreeSpec::Kind::List:
        return format("[{}]", items);
      case TreeSpec::Kind::Dict:
        return format("{{{}}}", items);
      default:
        return format("{}({})", spec.type_name, items);
    }
  }

  std::vector<std::string> children(const TreeSpec& spec, bool as_keywords) {
    std::vector<std::string> items;
    for (size_t i = 0; i < spec.children.size(); ++i) {
      std::string key = i < spec.keys.size() ? spec.keys[i] : "";
      if (as_keywords) std::erase(key, '\'');
      if (!key.empty()) key += as_keywords ? "=" : ": ";
      items.push_back(key + print(spec.children[i]));
    }
    return items;
  }

 private:
  const std::function<std::string(size_t)>& leaf_;
  size_t next_leaf_ = 0;
};

}  // namespace

size_t TreeSpec::leaf_count() const {
  size_t count = kind == Kind::Leaf ? 1 : 0;
  for (const TreeSpec& child : children) count += child.leaf_count();
  return count;
}

std::string to_string(const TreeSpec& spec, const std::function<std::string(size_t)>& leaf) {
  return TreePrinter(leaf).print(spec);
}

std::string call_string(const TreeSpec& spec, const std::function<std::string(size_t)>& leaf) {
  const bool is_call = spec.children.size() == 2 &&
                       spec.children[0].kind == TreeSpec::Kind::Tuple &&
                       spec.children[1].kind == TreeSpec::Kind::Dict;
  if (!is_call) return to_string(spec, leaf);
  TreePrinter printer(leaf);
  std::vector<std::string> items = printer.children(spec.children[0], true);
  for (std::string& item : printer.children(spec.children[1], true)) {
    items.push_back(std::move(item));
  }
  return format("({})", join(items));
}

}  // namespace etlens
