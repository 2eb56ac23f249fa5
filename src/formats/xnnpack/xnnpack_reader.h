#pragma once

#include <optional>

#include <etlens/program/program.h>

namespace etlens {

/// How many of a call's arguments are outputs. Nothing for another backend, or a damaged blob.
std::optional<size_t> xnnpack_output_count(const Delegate& delegate);

constexpr std::string_view kXnnpackBackend = "XnnpackBackend";

}  // namespace etlens
