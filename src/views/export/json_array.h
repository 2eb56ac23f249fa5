#pragma once

#include <array>

#include <etlens/views/json_writer.h>

namespace etlens {

/// An array under `name` whose items, of more than one kind, `write_items()` writes.
template <class WriteItems>
void write_array(JsonWriter& json, std::string_view name, WriteItems write_items) {
  json.array(name, std::array{0}, [&](int /*once*/) { write_items(); });
}

}  // namespace etlens
