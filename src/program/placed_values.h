// A set of values that can also be searched by where their bytes lie.
#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include <etlens/program/lifetimes.h>

namespace etlens {

class PlacedValues {
 public:
  using Owners = std::vector<std::set<size_t>>;  // By value: the lifetimes whose bytes it may name.
  using Holder = std::pair<ValueId, size_t>;     // A value, and one of its owners.

  /// Both must outlive it.
  PlacedValues(const Owners& owners, const std::vector<Lifetime>& lifetimes)
      : owners_(owners), lifetimes_(lifetimes) {}

  const std::set<ValueId>& ids() const { return ids_; }

  void insert(ValueId id);

  template <class Values>
  void insert_all(const Values& values) {
    for (const ValueId id : values) insert(id);
  }

  /// False if it was not there.
  bool erase(ValueId id);
  void clear();

  /// In ascending order: all that overlap `other`, and perhaps a few of their neighbours.
  std::vector<Holder> near(const Lifetime& other) const;

 private:
  using Place = std::tuple<uint32_t, uint64_t, Holder>;  // By arena and offset.

  // Sizes within a factor of two, so that a search need not start far before its offset.
  struct SizeClass {
    uint64_t largest = 0;
    std::set<Place> places;
  };

  SizeClass& class_of(size_t owner);
  Place place_of(ValueId id, size_t owner) const;

  const Owners& owners_;
  const std::vector<Lifetime>& lifetimes_;
  std::set<ValueId> ids_;
  std::map<uint64_t, SizeClass> classes_;
};

}  // namespace etlens
