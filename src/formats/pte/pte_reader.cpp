#include <pte_generated.h>
#include <set>

#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/formats/read_checks.h>
#include <etlens/formats/segments.h>
#include <etlens/formats/tree_spec_text.h>

namespace etlens {
namespace {

constexpr std::string_view kPteIdentifier = "ET12";

template <class T>
using Tables = flatbuffers::Vector<flatbuffers::Offset<T>>;

// The bytes after the FlatBuffer, which only a file with an extended header has.
Bytes segment_area(const Bytes& file) {
  using namespace extended_header;
  require_known_identifier(file, kStart, kPteMagic);
  if (!file.has_at(kStart, kPteMagic)) return {};
  file.slice(0, file.read<uint64_t>(kPteTablesSizeAt, "the header"), "the program");
  const auto base = file.read<uint64_t>(kPteSegmentsBaseAt, "the header");
  // Padding may put the base of empty segments beyond the end.
  if (base == 0 || base > file.size()) return {};
  return file.slice(base, file.size() - base, "the segments");
}

Placement import_placement(const pte_fb::Placement& source) {
  return {source.arena(), uint64_t{source.offset_high()} << 32 | source.offset_low()};
}

Instruction import_instruction(const pte_fb::Instruction& source, int32_t chain_start,
                               Copier& copy) {
  switch (source.call_type()) {
    case pte_fb::Call::KernelCall: {
      const auto& call = union_member<pte_fb::KernelCall>(source.call());
      return KernelCall{call.op(), copy.numbers(call.args())};
    }
    case pte_fb::Call::DelegateCall: {
      const auto& call = union_member<pte_fb::DelegateCall>(source.call());
      DelegateCall result{call.delegate(), copy.numbers(call.args())};
      for (const pte_fb::Scratch* scratch : or_empty(call.scratch())) {
        require(scratch->placement() != nullptr, "damaged: a delegate's scratch has no place");
        result.scratch.push_back({import_placement(*scratch->placement()), scratch->size()});
      }
      return result;
    }
    case pte_fb::Call::MoveCall: {
      const auto& call = union_member<pte_fb::MoveCall>(source.call());
      return MoveCall{call.from(), call.to()};
    }
    case pte_fb::Call::JumpFalseCall: {
      const auto& call = union_member<pte_fb::JumpFalseCall>(source.call());
      return JumpFalseCall{call.condition(),
                           static_cast<int32_t>(int64_t{chain_start} + call.destination())};
    }
    case pte_fb::Call::FreeCall:
      return FreeCall{union_member<pte_fb::FreeCall>(source.call()).value()};
    default:
      fail("it has an instruction of the unknown kind {}", static_cast<int>(source.call_type()));
  }
}

class ProgramImporter {
 public:
  explicit ProgramImporter(const Bytes& file) : file_(file), copy_(file) {
    const Bytes area = segment_area(file);
    root_ = &require_root<pte_fb::Program>(file);
    require_known_version("the .pte schema", root_->version(), 0);
    for (const pte_fb::Segment* segment : or_empty(root_->segments())) {
      segments_.push_back(segment->size() == 0 ? Bytes()
                                               : area.slice(segment->offset(), segment->size(),
                                                            "a segment of weights"));
    }
  }

  Program import(const std::string& file_name) {
    Program program{.file_name = file_name};
    for (const pte_fb::Method* method : or_empty(root_->methods())) {
      program.methods.push_back(import_method(*method));
    }
    std::set<std::string_view> names;
    for (const Method& method : program.methods) {
      require(names.insert(method.name).second, "it has the method {} twice", method.name);
    }
    for (const pte_fb::NamedSegment* named : or_empty(root_->named_segments())) {
      add_once(program.named_data.entries, copy_.view(named->key()), {segment(named->segment())});
    }
    return program;
  }

 private:
  const Bytes& segment(uint32_t index) const {
    require(index < segments_.size(), "damaged: it refers to segment {}, but has only {}", index,
            segments_.size());
    return segments_[index];
  }

  // From the tensor's start to the segment's end, as the file stores no length.
  Bytes data_in(const pte_fb::OffsetTable& table, uint32_t index) const {
    const auto& offsets = or_empty(table.offsets());
    if (index >= offsets.size()) return {};
    const Bytes& bytes = segment(table.segment());
    const uint64_t offset = std::min<uint64_t>(
        load_unaligned<uint64_t>(offsets.Data() + index * sizeof(uint64_t)), bytes.size());
    return bytes.slice(offset, bytes.size() - offset, "a constant");
  }

  Bytes data_of(const pte_fb::Tensor& tensor) const {
    if (tensor.placement() != nullptr) {
      const uint64_t table = tensor.extras() != nullptr ? tensor.extras()->state_table() : 0;
      return data_in(*item_at(root_->state_tables(), table, "state table"), tensor.data_index());
    }
    if (root_->constants() != nullptr && or_empty(root_->constants()->offsets()).size() > 0) {
      return data_in(*root_->constants(), tensor.data_index());
    }
    return inline_data(root_->inline_constants(), tensor.data_index());
  }

  Bytes inline_data(const Tables<pte_fb::InlineData>* list, uint32_t index) const {
    return bytes_of(item_at(list, index, "inline data")->bytes(), file_);
  }

  TensorSpec import_tensor(const pte_fb::Tensor& source) {
    require(source.storage_offset() == 0, "a tensor has a storage offset, which no runtime takes");
    require(source.dynamism() >= 0 && source.dynamism() <= 2, "damaged: a tensor has dynamism {}",
            source.dynamism());
    TensorSpec tensor{.dtype = dtype_from_code(source.dtype()),
                      .sizes = Dims::of(or_empty(source.sizes())),
                      .dim_order = Dims::of(or_empty(source.dim_order())),
                      .dynamism = static_cast<Dynamism>(source.dynamism())};
    const uint64_t nbytes = tensor.nbytes();
    if (source.placement() != nullptr) tensor.placement = import_placement(*source.placement());
    if (const auto* extras = source.extras()) {
      tensor.name = copy_.view(extras->name());
      tensor.is_external = extras->is_external();
    }
    if (source.data_index() > 0 && !tensor.is_external) {
      const Bytes data = data_of(source);
      tensor.data = data.slice(0, std::min<uint64_t>(nbytes, data.size()), "a constant");
    }
    return tensor;
  }

  ValueSpec import_value(const pte_fb::Value& source) {
    using Kind = pte_fb::ValueContent;
    const void* content = source.content();
    switch (source.content_type()) {
      case Kind::Null:
        return None();
      case Kind::Int:
        return union_member<pte_fb::Int>(content).value();
      case Kind::Bool:
        return union_member<pte_fb::Bool>(content).value();
      case Kind::Double:
        return union_member<pte_fb::Double>(content).value();
      case Kind::Tensor:
        return import_tensor(union_member<pte_fb::Tensor>(content));
      case Kind::String:
        return copy_.text(union_member<pte_fb::String>(content).value());
      case Kind::IntList: {
        IntList list;
        for (const int64_t item : copy_.numbers(union_member<pte_fb::IntList>(content).items())) {
          list.items.push_back(static_cast<ValueId>(std::clamp<int64_t>(item, -1, INT32_MAX)));
        }
        return list;
      }
      case Kind::DoubleList:
        return copy_.numbers(union_member<pte_fb::DoubleList>(content).items());
      case Kind::BoolList: {
        const auto items = copy_.numbers(union_member<pte_fb::BoolList>(content).items());
        return std::vector<bool>(items.begin(), items.end());
      }
      case Kind::TensorList:
        return TensorList{copy_.numbers(union_member<pte_fb::TensorList>(content).items())};
      case Kind::OptionalTensorList:
        return TensorList{copy_.numbers(union_member<pte_fb::OptionalTensorList>(content).items()),
                          /*is_optional=*/true};
      default:
        fail("it has a value of the unknown kind {}", static_cast<int>(source.content_type()));
    }
  }

  Delegate import_delegate(const pte_fb::Delegate& source) {
    Delegate delegate{.backend = copy_.text(source.backend())};
    if (const auto* blob = source.blob()) {
      delegate.blob = blob->in_segment() ? segment(blob->index())
                                         : inline_data(root_->inline_blobs(), blob->index());
    }
    for (const pte_fb::CompileSpec* spec : or_empty(source.compile_specs())) {
      delegate.compile_specs.emplace_back(copy_.view(spec->key()), bytes_of(spec->value(), file_));
    }
    return delegate;
  }

  Method import_method(const pte_fb::Method& source) {
    Method method{.name = copy_.text(source.name()),
                  .inputs = copy_.numbers(source.inputs()),
                  .outputs = copy_.numbers(source.outputs())};
    if (const auto* trees = source.trees()) {
      method.input_tree = parse_tree_spec(copy_.view(trees->inputs()));
      method.output_tree = parse_tree_spec(copy_.view(trees->outputs()));
    }
    method.values.reserve(or_empty(source.values()).size());
    for (const auto* value : or_empty(source.values())) {
      method.values.push_back(import_value(*value));
    }
    // Chains run one after another, and no exporter writes more than one.
    for (const auto* chain : or_empty(source.chains())) {
      const auto start = static_cast<int32_t>(method.instructions.size());
      for (const auto* instruction : or_empty(chain->instructions())) {
        method.instructions.push_back(import_instruction(*instruction, start, copy_));
      }
    }
    for (const auto* op : or_empty(source.operators())) {
      method.operators.push_back({copy_.text(op->name()), copy_.text(op->overload())});
    }
    for (const auto* delegate : or_empty(source.delegates())) {
      method.delegates.push_back(import_delegate(*delegate));
    }
    for (const int64_t size : copy_.numbers(source.arena_sizes())) {
      require(size >= 0 || method.arena_sizes.empty(), "damaged: an arena has {} bytes", size);
      method.arena_sizes.push_back(std::max<int64_t>(size, 0));
    }
    return method;
  }

  const Bytes& file_;
  Copier copy_;
  const pte_fb::Program* root_ = nullptr;
  std::vector<Bytes> segments_;
};

}  // namespace

bool is_pte(const Bytes& bytes) { return has_identifier_like(bytes, 4, kPteIdentifier); }

Program read_pte(const File& file) {
  return in_file(file.name, kCopyOrExportAgain, [&] {
    require(is_pte(file.bytes), "it is not a .pte program");
    require_known_identifier(file.bytes, 4, kPteIdentifier);
    return ProgramImporter(file.bytes).import(file.name);
  });
}

bool has_too_many_tables(const Bytes& pte) {
  return verified_root<pte_fb::Program>(pte, /*size_prefixed=*/false, kMostStockTables) == nullptr;
}

bool has_inline_constants(const Bytes& pte) {
  const pte_fb::OffsetTable* constants = require_root<pte_fb::Program>(pte).constants();
  return constants == nullptr || or_empty(constants->offsets()).size() == 0;
}

}  // namespace etlens
