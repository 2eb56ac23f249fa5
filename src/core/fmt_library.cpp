// Debian ships fmt only as a shared library. Compiling its body here, once, keeps the binary
// self-contained without making every other file pay for the header-only mode.
#include <fmt/format-inl.h>

#include <etlens/core/text.h>

template auto fmt::detail::dragonbox::to_decimal<float>(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal<double>(double) noexcept -> decimal_fp<double>;
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template char fmt::detail::decimal_point_impl<char>(locale_ref);

std::string etlens::formatted(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}
