#include "libfuzzer/mutations.h"

#include <array>
#include <cstring>
#include <string_view>
#include <vector>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace etlens::fuzz {
namespace {

int64_t telling_number(int64_t old, Random& random) {
  constexpr std::array<int64_t, 12> kEdges = {-1,        -2,        -100,          255,
                                              65'536,    INT32_MAX, INT32_MIN,     UINT32_MAX,
                                              INT64_MAX, INT64_MIN, INT64_MAX / 2, 1LL << 32};
  switch (random() % 4) {
    case 0:
      return kEdges[random() % kEdges.size()];
    case 1:
      return static_cast<int64_t>(static_cast<uint64_t>(old) + random() % 9 - 4);
    default:
      return static_cast<int64_t>(random() % (random() % 2 == 0 ? 4 : 24));
  }
}

struct Word {
  size_t start;
  size_t size;
  std::string_view key;  // The last one before it.
};

// Every value, nested ones too.
std::vector<Word> words_of(std::string_view text) {
  std::vector<Word> words;
  std::vector<size_t> open;
  std::string_view key;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '[' || letter == '{') {
      open.push_back(words.size());
      words.push_back({at, 1, key});
    } else if ((letter == ']' || letter == '}') && !open.empty()) {
      Word& word = words[open.back()];
      word.size = at + 1 - word.start;
      key = word.key;
      open.pop_back();
    } else if (letter != ' ' && letter != ',' && letter != ':') {
      const size_t start = at;
      if (letter == '"') {
        for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
      } else {
        at = std::min(text.find_first_of(",]} ", at + 1), text.size()) - 1;
      }
      if (at >= text.size()) break;
      if (text.substr(at + 1).starts_with(':')) {
        key = text.substr(start, at + 1 - start);
      } else {
        words.push_back({start, at + 1 - start, key});
      }
    }
  }
  return words;
}

}  // namespace

void mutate_in_place(std::span<char> input, Random& random) {
  const size_t width = size_t{1} << (random() % 4);
  if (input.size() < width) return;
  const std::span<char> rest = input.subspan(random() % (input.size() / width) * width);
  if (random() % 4 == 0) {
    const size_t size = std::min<size_t>(rest.size(), 16);
    LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(rest.data()), size, size);
    return;
  }
  int64_t number = 0;
  std::memcpy(&number, rest.data(), width);
  number = telling_number(number, random);
  std::memcpy(rest.data(), &number, width);
}

void mutate_words(std::string& text, Random& random) {
  const std::vector<Word> words = words_of(text);
  if (words.empty()) return;
  const Word word = words[random() % words.size()];
  const std::string old = text.substr(word.start, word.size);
  const bool is_followed = text.compare(word.start + word.size, 2, ", ") == 0;
  const bool is_listed = word.start >= 2 && text[word.start - 2] != ':';
  if (is_listed && is_followed && random() % 3 == 0) {
    text.replace(word.start, word.size + 2, random() % 2 == 0 ? "" : old + ", " + old + ", ");
  } else if (old[0] == '-' || std::isdigit(static_cast<uint8_t>(old[0])) != 0) {
    const int64_t number = telling_number(std::strtoll(old.c_str(), nullptr, 10), random);
    text.replace(word.start, word.size, std::to_string(number));
  } else if (old[0] == '[' && random() % 4 == 0) {
    text.replace(word.start, word.size, "[]");
  } else {
    std::vector<Word> peers;
    for (const Word& other : words) {
      if (other.key == word.key && text[other.start] == old[0]) peers.push_back(other);
    }
    const Word peer = peers[random() % peers.size()];
    text.replace(word.start, word.size, text.substr(peer.start, peer.size));
  }
}

}  // namespace etlens::fuzz
