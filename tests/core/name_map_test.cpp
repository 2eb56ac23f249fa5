#include <map>
#include <random>

#include <gtest/gtest.h>

#include <etlens/core/name_map.h>

namespace etlens {
namespace {

using Entries = std::vector<std::pair<std::string, int>>;

Entries entries_of(const NameMap<int>& map) { return {map.begin(), map.end()}; }

// Few names keep the table small, so that runs of slots wrap around its end.
TEST(NameMap, AgreesWithAnOrderedMap) {
  std::mt19937 random(1);
  for (const unsigned name_count : {3U, 7U, 30U, 500U}) {
    NameMap<int> map;
    std::map<std::string, int> expected;
    for (int step = 0; step < 20'000; ++step) {
      const std::string name = std::to_string(random() % name_count + step / 200);
      if (random() % 3 == 0) {
        ASSERT_EQ(map.emplace(name, step).second, expected.emplace(name, step).second);
      } else {
        ASSERT_EQ(map.contains(name), expected.erase(name) == 1);
        map.erase(name);
      }
    }
    EXPECT_EQ(map.size(), expected.size());
    for (const auto& [name, number] : expected) EXPECT_EQ(map.at(name), number);
  }
}

TEST(NameMap, KeepsItsEntriesInPlaceAndInOrder) {
  NameMap<int> map{{"z", 1}, {"", 2}};
  const int* first = &map["z"];
  for (int i = 0; i < 1000; ++i) map[std::to_string(i)] = -1;
  map["a"] = 3;
  map.erase_if([](const auto& entry) { return entry.second < 0; });
  EXPECT_EQ(&map.at("z"), first);
  EXPECT_EQ(entries_of(map), (Entries{{"z", 1}, {"", 2}, {"a", 3}}));
  EXPECT_EQ(map.find("7"), map.end());
  EXPECT_THROW(map.at("7"), std::out_of_range);
}

TEST(NameMap, SharesNothingWithItsCopy) {
  NameMap<int> original{{"a", 1}};
  NameMap<int> copy;
  copy = original;
  original["a"] = 2;
  const NameMap<int> moved = std::move(original);
  EXPECT_EQ(copy.at("a"), 1);
  EXPECT_EQ(moved.at("a"), 2);
}

}  // namespace
}  // namespace etlens
