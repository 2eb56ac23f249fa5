// Hash tables for the names of a graph's values.
//
// std::unordered_map chases two or three pointers to rule a name out, and walks all its nodes to
// grow. Once a graph outgrows the CPU's caches, that is most of what a pass costs. Here the hashes
// lie in one flat array, and an entry is touched only when it is the one that is sought.
#pragma once

#include <algorithm>
#include <list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace etlens {

/// A subset of std::unordered_map. Entries never move, and iterate in the order of their insertion.
template <class T, class Key = std::string>
class NameMap {
 public:
  using value_type = std::pair<const Key, T>;
  using iterator = typename std::list<value_type>::iterator;
  using const_iterator = typename std::list<value_type>::const_iterator;

  NameMap() = default;
  NameMap(std::initializer_list<value_type> entries) {
    for (const value_type& entry : entries) emplace(entry.first, entry.second);
  }
  NameMap(const NameMap& other) {
    for (const value_type& entry : other) emplace(entry.first, entry.second);
  }
  NameMap(NameMap&&) noexcept = default;
  NameMap& operator=(NameMap other) noexcept {
    entries_.swap(other.entries_);
    slots_.swap(other.slots_);
    return *this;
  }

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  iterator begin() { return entries_.begin(); }
  iterator end() { return entries_.end(); }
  const_iterator begin() const { return entries_.begin(); }
  const_iterator end() const { return entries_.end(); }

  iterator find(std::string_view name) {
    const Slot* slot = filled_slot(name);
    return slot != nullptr ? slot->entry : end();
  }
  const_iterator find(std::string_view name) const {
    const Slot* slot = filled_slot(name);
    return slot != nullptr ? const_iterator(slot->entry) : end();
  }
  bool contains(std::string_view name) const { return filled_slot(name) != nullptr; }

  T& at(std::string_view name) { return required_slot(name).entry->second; }
  const T& at(std::string_view name) const { return required_slot(name).entry->second; }
  T& operator[](std::string_view name) { return emplace(name).first->second; }

  /// Leaves an entry that is already there as it is.
  template <class... Args>
  std::pair<iterator, bool> emplace(std::string_view name, Args&&... args) {
    if (2 * size() >= slots_.size()) grow();
    const size_t hash = hash_of(name);
    Slot& slot = slots_[position_of(name, hash)];
    if (slot.hash != 0) return {slot.entry, false};
    entries_.emplace_back(std::piecewise_construct, std::forward_as_tuple(name),
                          std::forward_as_tuple(std::forward<Args>(args)...));
    slot = {hash, std::prev(end())};
    return {slot.entry, true};
  }

  void erase(const_iterator entry) { erase(entry->first); }
  void erase(std::string_view name) {
    const Slot* slot = filled_slot(name);
    if (slot == nullptr) return;
    entries_.erase(slot->entry);
    // A search stops at a gap, so each slot whose search passes this one moves back into it.
    size_t gap = slot - slots_.data();
    for (size_t at = wrap(gap + 1); slots_[at].hash != 0; at = wrap(at + 1)) {
      if (wrap(at - slots_[at].hash) < wrap(at - gap)) continue;
      slots_[gap] = slots_[at];
      gap = at;
    }
    slots_[gap] = {};
  }

  template <class Predicate>
  void erase_if(Predicate is_unwanted) {
    for (auto next = begin(); next != end();) {
      const value_type& entry = *next++;
      if (is_unwanted(entry)) erase(entry.first);
    }
  }

 private:
  struct Slot {
    size_t hash = 0;  // Zero if the slot is free.
    iterator entry;
  };

  static size_t hash_of(std::string_view name) {
    return std::max<size_t>(std::hash<std::string_view>()(name), 1);
  }

  size_t wrap(size_t position) const { return position & (slots_.size() - 1); }

  /// Of the name's slot, or else of the free one where it belongs.
  size_t position_of(std::string_view name, size_t hash) const {
    for (size_t at = wrap(hash);; at = wrap(at + 1)) {
      const Slot& slot = slots_[at];
      if (slot.hash == 0 || (slot.hash == hash && slot.entry->first == name)) return at;
    }
  }

  const Slot* filled_slot(std::string_view name) const {
    if (empty()) return nullptr;
    const Slot& slot = slots_[position_of(name, hash_of(name))];
    return slot.hash != 0 ? &slot : nullptr;
  }

  const Slot& required_slot(std::string_view name) const {
    const Slot* slot = filled_slot(name);
    if (slot == nullptr) throw std::out_of_range("nothing is called " + std::string(name));
    return *slot;
  }

  void grow() {
    std::vector<Slot> old(std::max<size_t>(2 * slots_.size(), 8));
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.hash == 0) continue;
      size_t at = wrap(slot.hash);
      while (slots_[at].hash != 0) at = wrap(at + 1);
      slots_[at] = slot;
    }
  }

  std::list<value_type> entries_;
  std::vector<Slot> slots_;  // A power of two of them, at most half full.
};

/// For names that outlive the map, which it does not copy.
template <class T>
using NameViewMap = NameMap<T, std::string_view>;

class NameSet {
 public:
  /// Whether it is new.
  bool insert(std::string_view name) { return names_.emplace(name).second; }
  bool contains(std::string_view name) const { return names_.contains(name); }

 private:
  NameMap<std::tuple<>> names_;
};

}  // namespace etlens
