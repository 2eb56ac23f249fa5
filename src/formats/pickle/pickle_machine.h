// Python's pickle format, as data only. Nothing is imported or called: a global is just a name, and
// a `PickleVocabulary` says which names are allowed and what they stand for.
#pragma once

#include <cstdint>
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

/// The opcodes of protocols 2 to 5 that data needs, by the names that Python gives them.
enum class PickleOp : uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  BinBytes = 'B',
  ShortBinBytes = 'C',
  BinFloat = 'G',
  BinInt = 'J',
  BinInt1 = 'K',
  BinInt2 = 'M',
  None = 'N',
  BinPersId = 'Q',
  Reduce = 'R',
  BinUnicode = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  BinGet = 'h',
  LongBinGet = 'j',
  BinPut = 'q',
  LongBinPut = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Proto = 0x80,
  NewObj = 0x81,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  NewTrue = 0x88,
  NewFalse = 0x89,
  Long1 = 0x8a,
  ShortBinUnicode = 0x8c,
  BinUnicode8 = 0x8d,
  BinBytes8 = 0x8e,
  StackGlobal = 0x93,
  Memoize = 0x94,
  Frame = 0x95,
};

}  // namespace etlens
