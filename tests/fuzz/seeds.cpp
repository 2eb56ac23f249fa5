#include "fuzz/seeds.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <etlens/core/file.h>
#include <etlens/core/text.h>
#include <etlens/formats/binary.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/formats/zip/zip.h>

namespace etlens::fuzz {
namespace {

constexpr size_t kLargestSeed = 96 << 10;  // Larger ones slow every round down.

std::set<std::filesystem::path> paths_ending_in(std::string_view suffix) {
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("tests/fixtures")) {
    if (entry.path().string().ends_with(suffix)) paths.insert(entry.path());
  }
  return paths;
}

std::string content_of(const std::filesystem::path& path) {
  return std::string(open_file(path.string()).bytes.text());
}

Seeds distinct_and_small(Seeds seeds) {
  std::erase_if(seeds, [](const std::string& x) { return x.empty() || x.size() > kLargestSeed; });
  std::sort(seeds.begin(), seeds.end());
  seeds.erase(std::unique(seeds.begin(), seeds.end()), seeds.end());
  return seeds;
}

Seeds operator+(Seeds seeds, const Seeds& more) {
  seeds.insert(seeds.end(), more.begin(), more.end());
  return seeds;
}

// With those of the archives inside it.
void add_entries(const Bytes& archive, bool (*is_wanted)(std::string_view), Seeds& seeds) {
  const ZipReader zip(archive);
  for (const auto& entry : zip.entries()) {
    const Bytes bytes = zip.read(entry.first);
    if (is_wanted(bytes.text())) seeds.emplace_back(bytes.text());
    if (is_zip(bytes)) add_entries(bytes, is_wanted, seeds);
  }
}

Seeds saved_entries(bool (*is_wanted)(std::string_view)) {
  Seeds seeds;
  for (const char* suffix : {".pt2", ".etrecord"}) {
    for (const auto& path : paths_ending_in(suffix)) {
      add_entries(open_file(path.string()).bytes, is_wanted, seeds);
    }
  }
  return distinct_and_small(seeds);
}

}  // namespace

Seeds files_ending_in(std::string_view suffix) {
  Seeds seeds;
  for (const auto& path : paths_ending_in(suffix)) seeds.push_back(content_of(path));
  return distinct_and_small(seeds);
}

Seeds zip_seeds() {
  return files_ending_in(".pt2") + files_ending_in(".etrecord") + files_ending_in(".zip");
}

Seeds pickle_seeds() {
  return files_ending_in(".pkl") + files_ending_in(".pt") +
         saved_entries([](std::string_view entry) {
           // torch.save uses protocol 2, and its pickle is of no use outside its archive.
           const bool is_bare = entry.starts_with("\x80") && !entry.starts_with("\x80\x02");
           return entry.size() < 4096 && (is_bare || entry.starts_with("PK"));
         });
}

Seeds graph_seeds() {
  return saved_entries([](std::string_view entry) { return entry.starts_with("{\"graph_module"); });
}

Seeds expression_seeds() {
  constexpr std::string_view kKey = "\"expr_str\": \"";
  Seeds seeds = {
      "Max(1, (s0 + 3)//2 - s1 % 4)", "ceiling(Float('0.5', precision=53)*s0**2)",
      "Where(And(s0 < 3, Not(Eq(s1, 2))), TruncToInt(1e+2/s0), ModularIndexing(s0, 2, 3))"};
  for (const std::string& graph : graph_seeds()) {
    for (size_t at = graph.find(kKey); at != std::string::npos; at = graph.find(kKey, at)) {
      at += kKey.size();
      seeds.push_back(graph.substr(at, graph.find('"', at) - at));
    }
  }
  return distinct_and_small(seeds);
}

// Whole programs, since a blob's weights lie outside it.
Seeds blob_seeds(std::string_view backend) {
  Seeds seeds = files_ending_in(".pte");
  std::erase_if(seeds, [&](const std::string& program) {
    return program.find(backend) == std::string::npos;
  });
  return seeds;
}

// Bare blobs. No fixture has the last three containers, so theirs have only a header.
Seeds closed_blob_seeds() {
  Seeds seeds;
  for (const std::string& program : blob_seeds("EthosUBackend") + blob_seeds("CoreMLBackend")) {
    const Program read = read_pte({"a seed", Bytes::copy_of(program)});
    seeds.emplace_back(read.methods[0].delegates[0].blob.text());
  }
  const std::string section = packed(uint64_t{8}, uint64_t{16});
  seeds.push_back("VGF1" + std::string(12, '\0') + section + section + section + section);
  seeds.push_back("RR_UPCVO" + packed(uint32_t{1}, uint64_t{0}) + section + section + section);
  seeds.push_back(packed(uint32_t{0x5678ABCD}, int64_t{1}, uint64_t{16}) + section);
  return seeds;
}

Seeds table_seeds() {
  return {"id,lower,upper,size\na,0,3,4\nb,3,9,4\nc,0,9,4\nd,2,4,12\n",
          "\xEF\xBB\xBFSize;Upper;Lower;ID;alignment;offset\r\n8;2;0;\"a;\"\"b\";4;0\r\n3;5;1;c;16;"
          "16\r\n",
          std::string("\xFF\xFEi\0d\0\t\0s\0i\0z\0e\0\n\0", 18)};
}

Seeds build_seeds() {
  Seeds seeds;
  for (const auto& trace : paths_ending_in("run.etdp")) {
    Seeds files;
    for (const char* name : {"model.pte", "model.etrecord", "run.etdp", "run.bin"}) {
      const std::filesystem::path path = trace.parent_path() / name;
      if (std::filesystem::exists(path)) files.push_back(content_of(path));
    }
    if (files.size() == 4) seeds.push_back(join(files, kNextFile));
  }
  return distinct_and_small(seeds);
}

}  // namespace etlens::fuzz
