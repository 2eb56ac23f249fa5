#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <etlens/compiler/nodes.h>
#include <etlens/compiler/share_state.h>

namespace etlens::compiler {
namespace {

using ir::StateBuffer;

constexpr uint64_t kStateAlignment = 16;

// By target, the graph's inputs that hold a weight or a buffer that the model reads or changes.
std::map<std::string, size_t> used_weight_inputs(const ExportedGraph& exported) {
  std::set<std::string_view> read;
  for (const Node& node : exported.graph.nodes) {
    for (const std::string_view name : operand_names(node)) read.insert(name);
  }
  for (const std::string_view name : value_names(exported.graph.outputs)) read.insert(name);

  const std::set<std::string_view> changed = exported.changed_buffers();
  std::map<std::string, size_t> inputs;
  for (size_t i = 0; i < exported.input_roles.size(); ++i) {
    const PortRole& role = exported.input_roles[i];
    if (role.kind == PortRole::Kind::User) continue;
    if (changed.contains(role.target) || read.contains(name_in(exported.graph.inputs[i]))) {
      inputs.emplace(role.target, i);
    }
  }
  return inputs;
}

// Its new value is its old one, for which the emitter writes no instruction.
void mark_as_changed(ExportedGraph& exported, size_t input) {
  PortRole& role = exported.input_roles[input];
  role.kind = PortRole::Kind::Buffer;
  exported.graph.outputs.insert(exported.graph.outputs.begin(), exported.graph.inputs[input]);
  exported.output_roles.insert(exported.output_roles.begin(),
                               {PortRole::Kind::BufferMutation, role.target});
}

TensorSpec& spec_in(MethodWriter& writer, ValueId id) {
  return std::get<TensorSpec>(writer.method.values[id]);
}

std::map<std::string, ValueId> state_by_name(const Method& method) {
  std::map<std::string, ValueId> ids;
  for (ValueId id = 0; id < std::ssize(method.values); ++id) {
    const TensorSpec* tensor = method.tensor(id);
    if (tensor != nullptr && tensor->placement && tensor->data) ids.emplace(tensor->name, id);
  }
  return ids;
}

// Puts what `write` adds before the method's first instruction.
void prepend(MethodWriter& writer, const std::function<void()>& write) {
  std::vector<Instruction> body = std::exchange(writer.method.instructions, {});
  const DebugMap mapped = std::exchange(writer.debug_map, {});
  writer.set_handle(0);
  write();
  const int32_t shift = writer.here();
  for (Instruction& instruction : body) {
    if (auto* jump = std::get_if<JumpFalseCall>(&instruction)) jump->destination += shift;
    writer.method.instructions.push_back(std::move(instruction));
  }
  const auto restore = [&](auto part) {
    for (const auto& [index, entry] : mapped.*part) (writer.debug_map.*part)[index + shift] = entry;
  };
  restore(&DebugMap::instructions);
  restore(&DebugMap::delegates);
  restore(&DebugMap::delegate_output_counts);
}

// The stock runtime copies stored initial values into the arena whenever it loads a method, which
// would undo what the others had written by then. So shared state stores none. Arenas start as
// zeros, and any other initial value is a constant that the first call copies in.
class StatePlacer {
 public:
  explicit StatePlacer(std::span<MethodWriter> writers) : writers_(writers) {
    for (const MethodWriter& writer : writers) ids_.push_back(state_by_name(writer.method));
  }

  void place(std::span<const StateBuffer> buffers) {
    std::map<std::vector<size_t>, std::vector<std::string>> nonzero;  // Names, by their methods.
    for (const StateBuffer& buffer : buffers) {
      const uint64_t offset = reserve(buffer.initial_value.nbytes(), buffer.methods);
      bool is_zero = true;
      for (const size_t method : buffer.methods) {
        TensorSpec& spec = spec_in(writers_[method], ids_[method].at(buffer.name));
        spec.placement = Placement{kStateArena, offset};
        if (!buffer.is_shared() && !buffer.is_cache) continue;
        is_zero = is_all_zeros(buffer.initial_value);
        if (is_zero) spec.data.reset();
      }
      if (!is_zero) nonzero[buffer.methods].push_back(buffer.name);
    }
    for (const auto& group : nonzero) {
      const uint64_t flag_offset = reserve(1, group.first);
      for (const size_t method : group.first) initialize_once(method, group.second, flag_offset);
    }
    // As upstream does, so that an app may size the arena by any method.
    if (std::any_of(buffers.begin(), buffers.end(), std::mem_fn(&StateBuffer::is_shared))) {
      for (MethodWriter& writer : writers_) extend_arena(writer.method);
    }
  }

 private:
  uint64_t reserve(uint64_t size, const std::vector<size_t>& methods) {
    const uint64_t offset = std::exchange(end_, checked_add(end_, align_up(size, kStateAlignment)));
    for (const size_t method : methods) extend_arena(writers_[method].method);
    return offset;
  }

  void extend_arena(Method& method) const {
    method.arena_sizes.resize(kStateArena + 1);
    method.arena_sizes[kStateArena] = end_;
  }

  // if (!flag) { each buffer = its initial value; flag = true; }
  void initialize_once(size_t method, const std::vector<std::string>& names, uint64_t flag_offset) {
    MethodWriter& out = writers_[method];
    const TensorSpec boolean{DType::Bool, {1}, {0}};
    const ValueId flag = out.add(boolean);
    spec_in(out, flag).placement = Placement{kStateArena, flag_offset};
    spec_in(out, flag).name = names.front() + ".is_initialized";
    const ValueId yes = out.add(boolean);
    spec_in(out, yes).data = Bytes::copy_of(std::string_view("\1"));

    const auto copy = [&](ValueId to, ValueId from) {
      out.call("aten::copy_", {to, from, out.literal(false)}, to);
    };
    prepend(out, [&] {
      const int32_t to_first_call = out.jump_unless(flag);
      const int32_t to_body = out.jump_unless({});
      out.land(to_first_call);
      for (const std::string& name : names) {
        const ValueId state = ids_[method].at(name);
        TensorSpec initial_value = spec_in(out, state);
        initial_value.placement.reset();
        spec_in(out, state).data.reset();
        copy(state, out.add(std::move(initial_value)));
      }
      copy(flag, yes);
      out.land(to_body);
    });
  }

  std::span<MethodWriter> writers_;
  std::vector<std::map<std::string, ValueId>> ids_;  // By method.
  uint64_t end_ = 0;
};

}  // namespace

ProgramState gather_state(std::span<Model> models, bool shares) {
  ProgramState state;
  std::vector<StateBuffer>& buffers = state.buffers;
  std::multimap<std::string, size_t, std::less<>> by_name;
  const auto find = [&](std::string_view name, const Model& model) -> StateBuffer* {
    if (!shares) return nullptr;
    for (auto [entry, end] = by_name.equal_range(name); entry != end; ++entry) {
      StateBuffer& buffer = buffers[entry->second];
      if (same_bits(buffer.initial_value, model.weights.at(buffer.name))) return &buffer;
    }
    if (by_name.contains(name)) state.mismatched.emplace(name);
    return nullptr;
  };
  for (size_t i = 0; i < models.size(); ++i) {
    for (const std::string_view name : models[i].exported.changed_buffers()) {
      if (StateBuffer* buffer = find(name, models[i])) {
        buffer->methods.push_back(i);
        continue;
      }
      by_name.emplace(name, buffers.size());
      buffers.push_back({std::string(name), models[i].weights.at(std::string(name)), {i}});
    }
  }
  for (size_t i = 0; i < models.size(); ++i) {
    for (const auto& [name, input] : used_weight_inputs(models[i].exported)) {
      StateBuffer* buffer = find(name, models[i]);
      if (buffer == nullptr) continue;
      const auto position = std::lower_bound(buffer->methods.begin(), buffer->methods.end(), i);
      if (position != buffer->methods.end() && *position == i) continue;
      buffer->methods.insert(position, i);
      mark_as_changed(models[i].exported, input);
    }
  }
  return state;
}

void place_state(std::span<const StateBuffer> buffers, std::span<MethodWriter> writers) {
  StatePlacer(writers).place(buffers);
}

}  // namespace etlens::compiler
