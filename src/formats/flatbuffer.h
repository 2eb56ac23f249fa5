// What the readers and writers of FlatBuffers files share.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <flatbuffers/flatbuffers.h>

#include <etlens/core/bytes.h>
#include <etlens/core/dims.h>
#include <etlens/core/error.h>
#include <etlens/core/limits.h>
#include <etlens/formats/read_checks.h>

namespace etlens {

/// The root table, or null unless everything that can be reached from it lies inside `bytes`.
template <class Root>
const Root* verified_root(const Bytes& bytes, bool size_prefixed = false,
                          std::optional<uint32_t> most_tables = {}) {
  // What follows the FlatBuffer in a file may be larger than a FlatBuffer can address.
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  if (size < 3 * sizeof(uint32_t)) return nullptr;
  // The default limit on tables is too low for long traces. None takes less than four bytes.
  const auto max_tables = most_tables.value_or(static_cast<uint32_t>(size / 4));
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  flatbuffers::Verifier verifier(start, size, /*max_depth=*/64, max_tables);
  if (size_prefixed) {
    return verifier.VerifySizePrefixedBuffer<Root>(nullptr)
               ? flatbuffers::GetSizePrefixedRoot<Root>(start)
               : nullptr;
  }
  return verifier.VerifyBuffer<Root>(nullptr) ? flatbuffers::GetRoot<Root>(start) : nullptr;
}

template <class Root>
const Root& require_root(const Bytes& bytes) {
  const Root* root = verified_root<Root>(bytes);
  require(root != nullptr, "truncated or damaged: its tables point outside the file");
  return *root;
}

/// A vector that may be absent, as a range that is then empty.
template <class T>
const flatbuffers::Vector<T>& or_empty(const flatbuffers::Vector<T>* items) {
  static constexpr flatbuffers::uoffset_t kNoItems = 0;
  return items != nullptr ? *items : *reinterpret_cast<const flatbuffers::Vector<T>*>(&kNoItems);
}

/// A copy of a vector of numbers. The verifier does not check that wide ones are aligned.
template <class T>
std::vector<T> numbers_of(const flatbuffers::Vector<T>* items) {
  std::vector<T> numbers(or_empty(items).size());
  if (!numbers.empty()) std::memcpy(numbers.data(), items->Data(), numbers.size() * sizeof(T));
  return numbers;
}

inline std::string_view text_of(const flatbuffers::String* text) {
  return text != nullptr ? std::string_view(text->c_str(), text->size()) : std::string_view();
}

/// Copies strings and vectors out of a file, of which any number of tables may share one.
class Copier {
 public:
  explicit Copier(const Bytes& file)
      : limit_(ExpansionLimit::for_copies(file.size(), "its names and lists")) {}

  std::string_view view(const flatbuffers::String* text) {
    limit_.count(text_of(text).size());
    return text_of(text);
  }

  std::string text(const flatbuffers::String* text) { return std::string(view(text)); }

  template <class T>
  std::vector<T> numbers(const flatbuffers::Vector<T>* items) {
    limit_.count(or_empty(items).size() * sizeof(T));
    return numbers_of(items);
  }

 private:
  ExpansionLimit limit_;
};

/// A byte vector of `file`, without a copy.
inline Bytes bytes_of(const flatbuffers::Vector<uint8_t>* items, const Bytes& file) {
  return items != nullptr ? Bytes(items->Data(), items->size(), file.owner()) : Bytes();
}

template <class T>
auto item_at(const flatbuffers::Vector<T>* items, uint64_t index, std::string_view what) {
  const auto count = or_empty(items).size();
  require(index < count, "damaged: it refers to {} {}, but has only {}", what, index, count);
  return items->Get(static_cast<flatbuffers::uoffset_t>(index));
}

/// The table of a union whose tag is known. The verifier lets it be absent.
template <class T>
const T& union_member(const void* table) {
  require(table != nullptr, "damaged: a union has a tag but no content");
  return *static_cast<const T*>(table);
}

/// The bytes that a builder has finished.
inline std::string_view finished_text(const flatbuffers::FlatBufferBuilder& builder) {
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

/// A vector of the tables that `export_item` makes, one for each item.
template <class Range, class Export>
auto table_list(flatbuffers::FlatBufferBuilder& builder, const Range& items, Export export_item) {
  std::vector<decltype(export_item(*std::begin(items)))> tables;
  tables.reserve(std::size(items));
  for (const auto& item : items) tables.push_back(export_item(item));
  return builder.CreateVector(tables);
}

/// Throws unless every item fits in a T.
template <class T>
auto narrowed_vector(flatbuffers::FlatBufferBuilder& builder, const Dims& dims) {
  for (const int64_t item : dims) {
    if (!std::in_range<T>(item)) fail("the shape {} is too large for the file", to_string(dims));
  }
  return builder.CreateVector(std::vector<T>(dims.begin(), dims.end()));
}

}  // namespace etlens
