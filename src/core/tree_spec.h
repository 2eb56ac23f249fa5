// The containers around a method's flattened inputs or outputs.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace etlens {

struct TreeSpec {
  enum class Kind { Leaf, Tuple, List, Dict, Other };

  Kind kind = Kind::Leaf;
  std::string type_name;          // For Other: a named tuple or a registered class.
  std::vector<std::string> keys;  // One per child where children have names, as Python prints them.
  std::vector<TreeSpec> children;
  // How PyTorch's JSON gave the container, if it came from there: "collections.OrderedDict" and
  // what it takes to rebuild one.
  std::string python_type;
  std::string python_context;

  size_t leaf_count() const;
};

/// In Python's notation, with `leaf(i)` in the place of leaf i: "(a, {'mask': b})".
std::string to_string(const TreeSpec& spec, const std::function<std::string(size_t)>& leaf);

/// An input spec, which is the pair (args, kwargs), as a call: "(a, mask=b)".
std::string call_string(const TreeSpec& spec, const std::function<std::string(size_t)>& leaf);

}  // namespace etlens
