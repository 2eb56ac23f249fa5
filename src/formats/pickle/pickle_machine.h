// Python's pickle format, as data only. Nothing is imported or called: a global is just a name, and
// a `PickleVocabulary` says which names are allowed and what they stand for.
#pragma once

#include <deque>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <etlens/core/error.h>
#include <etlens/core/value.h>

namespace etlens {

struct PickleObject {
  using Sequence = std::vector<PickleObject*>;  // A list or a tuple.
  using Dict = std::vector<std::pair<PickleObject*, PickleObject*>>;
  struct Global {
    std::string name;  // "module.name".
  };
  struct Storage {
    DType dtype = DType::UInt8;
    Bytes bytes;
  };

  std::variant<None, bool, int64_t, double, std::string, Bytes, Sequence, Dict, Global, Storage,
               Tensor>
      content;

  /// Throws, naming `what`, if the object is of another type.
  template <class T>
  const T& as(std::string_view what) const {
    const T* result = std::get_if<T>(&content);
    require(result != nullptr, "its pickle has something unexpected in the place of {}", what);
    return *result;
  }
};

/// Owns the objects of a pickle, which point at each other and may form cycles.
using PickleHeap = std::deque<PickleObject>;

class PickleVocabulary {
 public:
  virtual ~PickleVocabulary() = default;

  virtual bool knows(std::string_view global) const = 0;
  virtual PickleObject call(std::string_view global, const PickleObject::Sequence& args) = 0;
  virtual PickleObject resolve(const PickleObject& persistent_id) = 0;
};

/// Reads the pickle at `position`, and advances that to its end.
PickleObject& unpickle(const Bytes& bytes, size_t& position, PickleVocabulary& vocabulary,
                       PickleHeap& heap);

}  // namespace etlens
