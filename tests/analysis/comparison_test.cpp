#include <cmath>

#include <etlens/analysis/compare/comparison.h>

#include "support/testing.h"

namespace etlens {
namespace {

TEST(ComparedRow, RanksWrongRowsFirstAndThenNaNs) {
  const auto rank = [](ComparedRow::Status status, double snr_db) {
    ComparedRow row{.status = status};
    row.deviation.emplace().snr_db = snr_db;
    return row.rank();
  };
  using enum ComparedRow::Status;
  EXPECT_LT(rank(Wrong, 90), rank(Ok, NAN));
  EXPECT_LT(rank(Ok, NAN), rank(Ok, -5));
  EXPECT_LT(rank(Ok, -5), ComparedRow().rank());
}

}  // namespace
}  // namespace etlens
