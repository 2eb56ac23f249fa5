#include <pte_generated.h>

#include <etlens/core/output_group.h>
#include <etlens/core/overloaded.h>
#include <etlens/formats/binary.h>
#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/ptd/ptd.h>
#include <etlens/formats/pte/pte_reader.h>
#include <etlens/formats/pte/pte_writer.h>
#include <etlens/formats/segments.h>
#include <etlens/formats/tree_spec_text.h>

namespace etlens {
namespace {

using flatbuffers::Offset;

// A backend's vector kernels may read this far past a constant that is an argument of its call.
// Runtimes load a segment into memory of exactly its size, so the segment must have the room.
uint64_t constant_padding(const Program& program) {
  constexpr uint64_t kOverreadBytes = 16;
  const auto delegates = [](const Method& method) { return !method.delegates.empty(); };
  return std::ranges::any_of(program.methods, delegates) ? kOverreadBytes : 0;
}

// What goes to a .ptd: the program's named data, and its constants.
class ExternalWeights {
 public:
  explicit ExternalWeights(NamedData named_data) : data_(std::move(named_data)) {}

  // Returns its key. A runtime checks a key's shape, so equal bytes alone do not share one.
  std::string add(const TensorSpec& tensor) {
    const std::string stem = tensor.name.empty() ? "constant" : tensor.name;
    const NamedData::Entry entry{*tensor.data, {{tensor.dtype, tensor.sizes, tensor.dim_order}}};
    for (int copy = 1;; ++copy) {
      std::string key = copy == 1 ? stem : format("{}#{}", stem, copy);
      if (are_equal(data_.entries.try_emplace(key, entry).first->second, entry)) return key;
    }
  }

  const NamedData& data() const { return data_; }

 private:
  static bool are_equal(const NamedData::Entry& a, const NamedData::Entry& b) {
    return a.layout && b.layout && a.layout->dtype == b.layout->dtype &&
           a.layout->sizes == b.layout->sizes && a.layout->dim_order == b.layout->dim_order &&
           (a.bytes.data() == b.bytes.data() || a.bytes.text() == b.bytes.text());
  }

  NamedData data_;
};

// Whatever adds to the builder is a statement of its own: the order in which a call's arguments
// are evaluated depends on the compiler, and the bytes must not.
class ProgramExporter {
 public:
  // `external` is null if constants and named data stay in the program.
  explicit ProgramExporter(ExternalWeights* external) : external_(external) {}

  void write(const Program& program, const Segments::Append& append) {
    pte_fb::FinishProgramBuffer(builder_, export_program(program));
    if (has_too_many_tables({builder_.GetBufferPointer(), builder_.GetSize(), nullptr})) {
      throw Error(
          format(
              "the program has more than {} FlatBuffers tables, which ExecuTorch refuses to load",
              with_commas(kMostStockTables)),
          "Export fewer operators: keep loops from being unrolled, or split the model into several "
          "programs");
    }
    constexpr uint32_t kHeaderSize = 32;
    const uint64_t end = uint64_t{builder_.GetSize()} + kHeaderSize;
    const std::string header =
        std::string(extended_header::kPteMagic) +
        packed(kHeaderSize, end, Segments::base_after(end), segments_.size());
    segments_.write(append, {builder_.GetBufferPointer(), builder_.GetSize()}, header);
  }

 private:
  Offset<pte_fb::Program> export_program(const Program& program) {
    const auto methods = table_list(builder_, program.methods,
                                    [&](const Method& method) { return export_method(method); });
    // Upstream's runtime takes a segment of no bytes for none, even if it holds empty tensors.
    if (constants_.blobs().size() == 1 && constants_.blobs()[0].empty()) {
      constants_.add(Bytes::copy_of(packed(uint8_t{0})));
    }

    // The delegates' blobs come first, so that their numbers are those of their segments.
    for (const Bytes& blob : delegate_blobs_.blobs()) segments_.add_group({&blob, 1});
    const Segments::Group constant_group = segments_.add_group(
        constants_.blobs(), constants_.blobs().empty() ? 0 : constant_padding(program));
    std::vector<Segments::Group> state_groups;
    if (!states_.blobs().empty()) state_groups.push_back(segments_.add_group(states_.blobs()));
    std::vector<std::pair<std::string_view, Segments::Extent>> named_extents;
    if (external_ == nullptr) {
      for (const auto& [key, entry] : program.named_data.entries) {
        named_extents.emplace_back(key, segments_.add_blob(entry.bytes));
      }
    }

    const auto named = table_list(builder_, named_extents, [&](const auto& entry) {
      const auto key = builder_.CreateString(entry.first.data(), entry.first.size());
      return pte_fb::CreateNamedSegment(builder_, key, segments_.index_of(entry.second));
    });
    const auto constants = offset_table(constant_group);
    const auto states = table_list(
        builder_, state_groups, [&](const Segments::Group& group) { return offset_table(group); });
    const auto extents =
        table_list(builder_, segments_.extents(), [&](const Segments::Extent& extent) {
          return pte_fb::CreateSegment(builder_, extent.offset, extent.size);
        });
    const auto no_data = builder_.CreateVector(std::vector<Offset<pte_fb::InlineData>>());
    return pte_fb::CreateProgram(builder_, 0, methods, no_data, no_data, extents, constants, states,
                                 named);
  }

  Offset<pte_fb::OffsetTable> offset_table(const Segments::Group& group) {
    std::vector<uint64_t> offsets = group.offsets;
    offsets.insert(offsets.begin(), 0);
    return pte_fb::CreateOffsetTableDirect(builder_, segments_.index_of(group.extent), &offsets);
  }

  Offset<pte_fb::Method> export_method(const Method& method) {
    const auto name = builder_.CreateString(method.name);
    const auto tree_text = [](const std::optional<TreeSpec>& tree) {
      return tree ? tree_spec_json(*tree) : std::string();
    };
    const auto trees = pte_fb::CreateTreeSpecsDirect(builder_, tree_text(method.input_tree).c_str(),
                                                     tree_text(method.output_tree).c_str());
    const auto values = table_list(builder_, method.values,
                                   [&](const ValueSpec& value) { return export_value(value); });
    const auto inputs = builder_.CreateVector(method.inputs);
    const auto outputs = builder_.CreateVector(method.outputs);
    const auto instructions =
        table_list(builder_, method.instructions,
                   [&](const Instruction& instruction) { return export_instruction(instruction); });
    const auto chain = pte_fb::CreateChain(builder_, inputs, outputs, instructions);
    const auto chains = builder_.CreateVector(&chain, 1);
    const auto operators = table_list(builder_, method.operators, [&](const OperatorName& op) {
      return pte_fb::CreateOperatorDirect(builder_, op.name.c_str(), op.overload.c_str());
    });
    const auto delegates = table_list(builder_, method.delegates, [&](const Delegate& delegate) {
      return export_delegate(delegate);
    });
    std::vector<int64_t> arena_sizes(std::max<size_t>(method.arena_sizes.size(), 1));
    std::copy(method.arena_sizes.begin(), method.arena_sizes.end(), arena_sizes.begin());
    return pte_fb::CreateMethod(builder_, name, trees, values, inputs, outputs, chains, operators,
                                delegates, builder_.CreateVector(arena_sizes));
  }

  Offset<pte_fb::Delegate> export_delegate(const Delegate& delegate) {
    const auto backend = builder_.CreateString(delegate.backend);
    const auto blob =
        pte_fb::CreateBlobReference(builder_, true, delegate_blobs_.add(delegate.blob));
    const auto specs = table_list(builder_, delegate.compile_specs, [&](const auto& spec) {
      const std::string_view text = spec.second.text();
      const std::vector<uint8_t> value(text.begin(), text.end());
      return pte_fb::CreateCompileSpecDirect(builder_, spec.first.c_str(), &value);
    });
    return pte_fb::CreateDelegate(builder_, backend, blob, specs);
  }

  Offset<pte_fb::Placement> export_placement(const Placement& placement) {
    return pte_fb::CreatePlacement(builder_, placement.arena,
                                   static_cast<uint32_t>(placement.offset),
                                   static_cast<uint32_t>(placement.offset >> 32));
  }

  Offset<pte_fb::Tensor> export_tensor(const TensorSpec& tensor) {
    const auto named = [&](const std::string& name, bool is_external) {
      return pte_fb::CreateTensorExtrasDirect(builder_, 0, name.c_str(), is_external);
    };
    if (tensor.data && tensor.data->size() != tensor.nbytes()) {
      fail("the tensor {} is {}, but has {} of data", tensor.name,
           type_string(tensor.dtype, tensor.sizes), counted(tensor.data->size(), "byte"));
    }
    uint32_t data_index = 0;
    Offset<pte_fb::TensorExtras> extras;
    if (!tensor.data) {
      const bool is_named_state = tensor.placement && !tensor.name.empty();
      if (tensor.is_external || is_named_state) extras = named(tensor.name, tensor.is_external);
    } else if (tensor.placement) {
      data_index = 1 + states_.add(*tensor.data);
      if (!tensor.name.empty()) extras = named(tensor.name, false);
    } else if (external_ != nullptr && !tensor.data->empty()) {
      extras = named(external_->add(tensor), true);
    } else {
      data_index = 1 + constants_.add(*tensor.data);
    }
    const auto sizes = narrowed_vector<int32_t>(builder_, tensor.sizes);
    const auto order = narrowed_vector<uint8_t>(builder_, tensor.dim_order);
    Offset<pte_fb::Placement> placement;
    if (tensor.placement) placement = export_placement(*tensor.placement);
    return pte_fb::CreateTensor(builder_, static_cast<int8_t>(tensor.dtype), 0, sizes, order, false,
                                data_index, placement, 0, static_cast<int8_t>(tensor.dynamism),
                                extras);
  }

  // -0.0 equals the default, and would be left out.
  Offset<pte_fb::Double> export_double(double real) {
    builder_.ForceDefaults(true);
    const auto table = pte_fb::CreateDouble(builder_, real);
    builder_.ForceDefaults(false);
    return table;
  }

  template <class Table>
  Offset<pte_fb::Value> value_of(Offset<Table> content) {
    return pte_fb::CreateValue(builder_, pte_fb::ValueContentTraits<Table>::enum_value,
                               content.Union());
  }

  Offset<pte_fb::Value> export_value(const ValueSpec& value) {
    return match(
        value, [&](None) { return value_of(pte_fb::CreateNull(builder_)); },
        [&](bool flag) { return value_of(pte_fb::CreateBool(builder_, flag)); },
        [&](int64_t number) { return value_of(pte_fb::CreateInt(builder_, number)); },
        [&](double real) { return value_of(export_double(real)); },
        [&](const std::string& text) {
          return value_of(pte_fb::CreateString(builder_, builder_.CreateString(text)));
        },
        [&](const TensorSpec& tensor) { return value_of(export_tensor(tensor)); },
        [&](const IntList& list) {
          const std::vector<int64_t> items(list.items.begin(), list.items.end());
          return value_of(pte_fb::CreateIntListDirect(builder_, &items));
        },
        [&](const std::vector<double>& items) {
          return value_of(pte_fb::CreateDoubleListDirect(builder_, &items));
        },
        [&](const std::vector<bool>& items) {
          return value_of(pte_fb::CreateBoolList(builder_, builder_.CreateVector(items)));
        },
        [&](const TensorList& list) {
          const auto items = builder_.CreateVector(list.items);
          return list.is_optional ? value_of(pte_fb::CreateOptionalTensorList(builder_, items))
                                  : value_of(pte_fb::CreateTensorList(builder_, items));
        });
  }

  template <class Table>
  Offset<pte_fb::Instruction> instruction_of(Offset<Table> call) {
    return pte_fb::CreateInstruction(builder_, pte_fb::CallTraits<Table>::enum_value, call.Union());
  }

  Offset<pte_fb::Instruction> export_instruction(const Instruction& instruction) {
    return match(
        instruction,
        [&](const KernelCall& call) {
          return instruction_of(pte_fb::CreateKernelCallDirect(builder_, call.op, &call.args));
        },
        [&](const DelegateCall& call) {
          const auto args = builder_.CreateVector(call.args);
          const auto scratch = table_list(builder_, call.scratch, [&](const Scratch& item) {
            return pte_fb::CreateScratch(builder_, export_placement(item.placement), item.size);
          });
          return instruction_of(pte_fb::CreateDelegateCall(builder_, call.delegate, args, scratch));
        },
        [&](const MoveCall& call) {
          return instruction_of(pte_fb::CreateMoveCall(builder_, call.from, call.to));
        },
        [&](const JumpFalseCall& call) {
          return instruction_of(
              pte_fb::CreateJumpFalseCall(builder_, call.condition, call.destination));
        },
        [&](const FreeCall& call) {
          return instruction_of(pte_fb::CreateFreeCall(builder_, call.value));
        });
  }

  ExternalWeights* external_;
  flatbuffers::FlatBufferBuilder builder_;
  DistinctBlobs constants_;
  DistinctBlobs states_;
  DistinctBlobs delegate_blobs_;
  Segments segments_;
};

}  // namespace

void write_pte(const Program& program, const std::string& path, const std::string& weights_path) {
  if (path == weights_path) {
    throw Error("it cannot hold both the program and its weights", "Give them a name each", path);
  }
  OutputGroup outputs;
  OutputFile file(path);
  const auto append = [&](std::string_view piece) { file.write(piece); };
  ExternalWeights weights(program.named_data);
  in_file(path, "Export the model with smaller tensors", [&] {
    ProgramExporter(weights_path.empty() ? nullptr : &weights).write(program, append);
  });
  if (!weights_path.empty()) {
    OutputFile weights_file(weights_path);
    write_ptd(weights.data(), weights_file, constant_padding(program));
    weights_file.commit();
  }
  file.commit();
  outputs.commit();
}

Bytes pte_bytes(const Program& program) {
  std::string bytes;
  ProgramExporter(nullptr).write(program, [&](std::string_view piece) { bytes += piece; });
  return Bytes::copy_of(bytes);
}

uint64_t pte_size(const Program& program) {
  uint64_t size = 0;
  ProgramExporter(nullptr).write(program, [&](std::string_view piece) { size += piece.size(); });
  return size;
}

}  // namespace etlens
