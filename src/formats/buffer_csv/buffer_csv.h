// A planning problem as a table: `id,lower,upper,size`, and perhaps `alignment` and `offset`.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <etlens/core/file.h>

namespace etlens {

struct BufferRow {
  size_t line = 0;
  int64_t lower = 0;  // Alive from `lower` up to, but not including, `upper`.
  int64_t upper = 0;
  uint64_t size = 0;
  uint64_t alignment = 1;
  std::optional<uint64_t> offset;
  std::vector<std::string> cells;  // One for each title.
};

struct BufferTable {
  std::vector<std::string> titles;  // Those that the reader knows are in lower case.
  std::vector<BufferRow> rows;
  std::vector<size_t> total_lines;  // Of a spreadsheet's rows of totals, which are left out.

  /// One for each row. Adds the column `offset` if there is none.
  void set_offsets(std::span<const uint64_t> offsets);
};

/// The columns may come in any order and letter case, and among others. A title may stand above
/// them.
BufferTable read_buffer_csv(const File& file);

/// UTF-8 with commas, whatever was read.
void write_buffer_csv(const BufferTable& table, const std::string& path);

}  // namespace etlens
