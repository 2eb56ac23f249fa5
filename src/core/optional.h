#pragma once

#include <optional>

namespace etlens {

/// Null if it is empty.
template <class T>
const T* pointer_to(const std::optional<T>& item) {
  return item ? &*item : nullptr;
}

template <class T>
void pointer_to(const std::optional<T>&& temporary) = delete;

}  // namespace etlens
