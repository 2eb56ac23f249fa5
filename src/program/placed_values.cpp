#include <algorithm>
#include <bit>

#include <etlens/program/placed_values.h>

namespace etlens {

void PlacedValues::insert(ValueId id) {
  if (!ids_.insert(id).second) return;
  for (const size_t owner : owners_[id]) {
    SizeClass& alike = class_of(owner);
    alike.largest = std::max(alike.largest, lifetimes_[owner].size);
    alike.places.insert(place_of(id, owner));
  }
}

bool PlacedValues::erase(ValueId id) {
  if (ids_.erase(id) == 0) return false;
  for (const size_t owner : owners_[id]) class_of(owner).places.erase(place_of(id, owner));
  return true;
}

void PlacedValues::clear() {
  ids_.clear();
  classes_.clear();
}

std::vector<PlacedValues::Holder> PlacedValues::near(const Lifetime& other) const {
  std::vector<Holder> found;
  const auto [arena, offset] = other.placement;
  const Place end{arena, offset + other.size, {}};
  for (const auto& entry : classes_) {
    const SizeClass& alike = entry.second;
    auto place = alike.places.lower_bound({arena, offset - std::min(offset, alike.largest), {}});
    for (; place != alike.places.end() && *place < end; ++place) {
      found.push_back(std::get<Holder>(*place));
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

PlacedValues::SizeClass& PlacedValues::class_of(size_t owner) {
  return classes_[std::bit_width(lifetimes_[owner].size)];
}

PlacedValues::Place PlacedValues::place_of(ValueId id, size_t owner) const {
  return {lifetimes_[owner].placement.arena, lifetimes_[owner].placement.offset, {id, owner}};
}

}  // namespace etlens
