// An offset of zero is left out of its table, so a placement cannot always be changed where it
// lies. Instead a new table goes at the FlatBuffer's end, and the field that named the old one is
// pointed at it. The segments follow, moved along but as aligned as they were.
#include <pte_generated.h>

#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/pte/pte_patcher.h>
#include <etlens/formats/segments.h>

namespace etlens {
namespace {

using extended_header::kPteSegmentsBaseAt;
using extended_header::kPteTablesSizeAt;

class PlanPatcher {
 public:
  explicit PlanPatcher(const Bytes& file)
      : file_(file),
        has_header_(file.has_at(extended_header::kStart, extended_header::kPteMagic)),
        root_(require_root<pte_fb::Program>(file)) {
    const uint64_t size =
        has_header_ ? file.read<uint64_t>(kPteTablesSizeAt, "the header") : file.size();
    const Bytes tables = file.slice(0, size, "the program");
    require_addressable(size);
    flatbuffer_ = tables.text();
  }

  void patch(const Program& program) {
    for (uint32_t i = 0; i < program.methods.size(); ++i) {
      patch_method(*root_.methods()->Get(i), program.methods[i]);
    }
  }

  void write(const std::string& path) {
    const uint64_t old_base =
        has_header_ ? file_.read<uint64_t>(kPteSegmentsBaseAt, "the header") : 0;
    if (has_header_) put<uint64_t>(kPteTablesSizeAt, flatbuffer_.size());
    require_addressable(flatbuffer_.size());
    uint64_t segments_start = file_.size();
    if (old_base != 0) {
      constexpr uint64_t kLargestPage = 1 << 16;
      const uint64_t alignment = std::min(old_base & (0 - old_base), kLargestPage);
      flatbuffer_.resize(align_up<uint64_t>(flatbuffer_.size(), alignment));
      put<uint64_t>(kPteSegmentsBaseAt, std::max<uint64_t>(old_base, flatbuffer_.size()));
      // Any padding that is left over is copied with them.
      segments_start = std::min<uint64_t>({old_base, flatbuffer_.size(), file_.size()});
    }
    OutputFile out(path);
    out.write(flatbuffer_);
    constexpr uint64_t kPieceSize = 64 * kMebibyte;
    for (uint64_t at = segments_start; at < file_.size(); at += kPieceSize) {
      const Bytes piece = file_.slice(at, std::min(kPieceSize, file_.size() - at), "the segments");
      out.write(piece.text());
      release_pages(piece);
    }
    out.commit();
  }

 private:
  static void require_addressable(uint64_t size) {
    if (size < FLATBUFFERS_MAX_BUFFER_SIZE) return;
    throw Error("its tables would pass 2 GiB, which is all that a FlatBuffer holds",
                "Export it with its weights in segments");
  }

  template <class T>
  void put(size_t position, T value) {
    require(position + sizeof value <= flatbuffer_.size(),
            "damaged: its header understates its size");
    std::memcpy(flatbuffer_.data() + position, &value, sizeof value);
  }

  template <class T>
  size_t append(T value) {
    const size_t position = align_up(flatbuffer_.size(), sizeof value);
    flatbuffer_.resize(position + sizeof value);
    put(position, value);
    return position;
  }

  size_t position_of(const void* address) const {
    return static_cast<const std::byte*>(address) - file_.data();
  }

  size_t append_placement(const Placement& placement) {
    if (vtable_ == 0) {
      vtable_ = append<uint16_t>(10);  // Its own size, the table's, and where the fields are.
      for (const uint16_t entry : {16, 4, 8, 12}) append(entry);
    }
    const size_t table = append<int32_t>(0);
    put(table, static_cast<int32_t>(table - vtable_));
    append(placement.arena);
    append(static_cast<uint32_t>(placement.offset));
    append(static_cast<uint32_t>(placement.offset >> 32));
    return table;
  }

  template <class Holder>
  void patch_placement(const Holder& holder, const Placement& placement) {
    const pte_fb::Placement& old = *holder.placement();
    if ((uint64_t{old.offset_high()} << 32 | old.offset_low()) == placement.offset) return;
    const auto& table = reinterpret_cast<const flatbuffers::Table&>(holder);
    const size_t field = position_of(table.GetAddressOf(Holder::VT_PLACEMENT));
    put(field, static_cast<uint32_t>(append_placement(placement) - field));
  }

  void patch_method(const pte_fb::Method& source, const Method& method) {
    for (uint32_t id = 0; id < method.values.size(); ++id) {
      const TensorSpec* tensor = method.tensor(static_cast<ValueId>(id));
      if (tensor == nullptr || !tensor->placement) continue;
      patch_placement(*source.values()->Get(id)->content_as_Tensor(), *tensor->placement);
    }
    auto next = method.instructions.begin();
    for (const pte_fb::Chain* chain : or_empty(source.chains())) {
      for (const pte_fb::Instruction* instruction : or_empty(chain->instructions())) {
        const auto* call = std::get_if<DelegateCall>(&*next++);
        for (uint32_t i = 0; call != nullptr && i < call->scratch.size(); ++i) {
          patch_placement(*instruction->call_as_DelegateCall()->scratch()->Get(i),
                          call->scratch[i].placement);
        }
      }
    }
    for (size_t arena = 1; arena < method.arena_sizes.size(); ++arena) {
      put(position_of(source.arena_sizes()->Data()) + arena * sizeof(int64_t),
          method.arena_sizes[arena]);
    }
  }

  const Bytes& file_;
  bool has_header_;
  const pte_fb::Program& root_;
  std::string flatbuffer_;
  size_t vtable_ = 0;
};

}  // namespace

void write_pte_with_plan(const File& original, const Program& replanned, const std::string& path) {
  in_file(original.name, kCopyOrExportAgain, [&] {
    PlanPatcher patcher(original.bytes);
    patcher.patch(replanned);
    patcher.write(path);
  });
}

}  // namespace etlens
