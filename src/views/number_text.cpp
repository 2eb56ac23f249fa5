#include <array>
#include <charconv>
#include <cmath>

#include <etlens/views/number_text.h>

namespace etlens {

std::string exact_number(double number) { return format("{}", number); }

std::string short_number(double number) {
  const double size = std::abs(number);
  if (!(size >= 1e-5 && size < 1e15)) return format("{:.4g}", number);
  if (size >= 1000) return with_commas(std::llround(number));
  return format("{:.{}f}", number, 3 - static_cast<int>(std::floor(std::log10(size))));
}

std::string percent(double fraction) { return format("{:.1f}%", 100 * fraction); }

double rounded_to_digits(double number, int digits) {
  if (!std::isfinite(number)) return number;
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.begin(), text.end(), number, std::chars_format::general, digits).ptr;
  std::from_chars(text.data(), end, number);
  return number;
}

}  // namespace etlens
