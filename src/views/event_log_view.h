// One row for each event of many traces: as CSV, and as the columns that Python gives to Arrow.
#pragma once

#include <string>
#include <vector>

#include <etlens/analysis/inspect/event_log.h>

namespace etlens {

/// The title of each label's column.
std::vector<std::string> label_columns(const std::vector<std::string>& keys);

class EventRows {
 public:
  EventRows(std::vector<std::string> label_keys, char separator)
      : label_keys_(std::move(label_keys)), separator_(separator) {}

  std::string header() const;
  std::string of(const EventLog& log) const;

 private:
  std::vector<std::string> label_keys_;
  char separator_;
};

/// An object with an array for each column but the occurrences' own, and in it a value for each
/// kind.
std::string event_kinds_json(const EventLog& log, const std::vector<std::string>& label_keys);

}  // namespace etlens
