#include <etlens/compiler/llm/attention.h>
#include <etlens/compiler/llm/caches.h>
#include <etlens/compiler/llm/llm.h>
#include <etlens/core/progress.h>
#include <etlens/core/suggestion.h>
#include <etlens/passes/passes.h>
#include <etlens/program/llm_contract.h>

namespace etlens::compiler {
namespace {

using namespace llm_contract;

void tidy(ir::Function& function) {
  const ir::Pass pass{"llm", [](ir::Function& each) {
                        ir::read_sizes_at_source(each);
                        ir::remove_dead_code(each);
                        ir::simplify(each);
                        ir::fold_small_constants(each);
                        each.erase_removed();
                        ir::merge_duplicates(each);
                      }};
  function.erase_removed();
  pass.run(function);
}

// The size of the vocabulary.
int64_t require_logits(const ir::Function& function) {
  std::vector<const ir::Type*> returned;
  for (size_t i = 0; i < function.output_roles.size(); ++i) {
    if (function.output_roles[i].kind != PortRole::Kind::BufferMutation)
      returned.push_back(function.tensor_type(function.body().outputs()[i]));
  }
  const ir::Type* logits = returned.size() == 1 ? returned[0] : nullptr;
  if (logits == nullptr || !is_floating(logits->dtype) || logits->dtype == DType::Float64 ||
      logits->rank() < 2 || logits->rank() > 3 || !logits->sizes.back().constant()) {
    throw Error(
        format("--llm needs a method that returns only its logits, but {} returns {}",
               function.name,
               logits != nullptr ? ir::to_string(*logits) : counted(returned.size(), "value")),
        "Keep the cache in buffers, as transformers' TorchExportableModuleForDecoderOnlyLM "
        "does");
  }
  return logits->bounds.back();
}

// Such as the counter of each layer's cache, which transformers sets from the positions.
void drop_unread_state(ir::Module& module) {
  std::set<const ir::StateBuffer*> read;
  for (const ir::Function& function : module.methods) {
    for (const ir::Id id : function.ids()) {
      if (function.is_used(id)) read.insert(function[id].state);
    }
  }
  for (ir::StateBuffer& buffer : module.state) {
    if (read.contains(&buffer)) continue;
    for (const size_t method : std::exchange(buffer.methods, {})) {
      ir::Function& function = module.methods[method];
      for (const ir::Id id : function.ids()) {
        if (function[id].state != &buffer) continue;
        std::erase(function.inputs, id);
        function[id].state = nullptr;
      }
      std::vector<PortRole>& roles = function.output_roles;
      const auto role = std::ranges::find(roles, buffer.name, &PortRole::target);
      std::vector<ir::Argument> outputs = function.body().outputs();
      outputs.erase(outputs.begin() + (role - roles.begin()));
      roles.erase(role);
      function.set_arguments(function.body().ops.back(), std::move(outputs));
    }
  }
}

// torch.export takes a dynamic count to be at least 2, and so concludes that no call starts at the
// last position. One of a single token does.
void allow_last_position(ir::Function& function, int64_t context) {
  const llm::Positions positions(function);
  if (std::min(positions.most_count(), context) < 2) return;
  std::vector<ir::Op*> too_strict;
  for (ir::Op& op : function.body().ops) {
    if (!op.is(ir::kGuard) || !positions.decides(op.arguments[0])) continue;
    const auto holds_at = [&](llm::Step step) {
      return positions.tensor_at(op.arguments[0], step).to_doubles().at(0) != 0;
    };
    if (holds_at({context - 2, 2}) && holds_at({context - 2, 1}) && !holds_at({context - 1, 1}))
      too_strict.push_back(&op);
  }
  for (ir::Op* op : too_strict) function.remove(*op);
}

class LlmRewriter {
 public:
  LlmRewriter(Draft& draft, const CompileOptions& options) : draft_(draft), options_(options) {
    for (size_t i = 0; i < draft.models.size(); ++i) {
      if (is_llm_method(draft.models[i].name)) methods_.push_back(i);
    }
  }

  LlmSummary run() && {
    require_runner_methods();
    for_each_method([&](ir::Function& function) { describe_signature(function); });
    drop_unread_state(draft_.module);
    for_each_method([&](ir::Function& function) {
      tidy(function);
      writes_[&function] = llm::find_cache_writes(function, llm::Positions(function));
    });
    settle_caches();
    settle_context();
    for_each_method([&](ir::Function& function) { rewrite(function); });
    keep_used_state();
    return std::move(summary_);
  }

 private:
  template <class Visit>
  void for_each_method(const Visit& visit) {
    for (const size_t i : methods_)
      in_file(draft_.models[i].file_name, "", [&] { visit(draft_.module.methods[i]); });
  }

  bool has_method(std::string_view name) const {
    return std::ranges::count(draft_.models, name, &Model::name) > 0;
  }
  std::string_view prompt_method() const { return has_method(kForward) ? kForward : kPrefill; }

  void keep_used_state() {
    ProgramState& state = draft_.state;
    state.buffers = draft_.module.state;
    std::erase_if(state.buffers, [](const auto& buffer) { return buffer.methods.empty(); });
    std::erase_if(state.mismatched, [&](const std::string& name) {
      return std::ranges::count(state.buffers, name, &ir::StateBuffer::name) < 2;
    });
    if (!has_method(kDecode)) return;
    const size_t step =
        std::ranges::find(draft_.models, kDecode, &Model::name) - draft_.models.begin();
    for (const ir::StateBuffer& buffer : state.buffers) {
      if (buffer.is_shared() || buffer.methods[0] != step) continue;
      throw Error(format("its {} is not the one of {}: the names, sizes or initial values differ",
                         buffer.name, prompt_method()),
                  "Export both methods from one model with one length of cache, before calling it",
                  draft_.models[step].file_name);
    }
  }

  void require_runner_methods() const {
    if (has_method(prompt_method())) return;
    throw Error(format("--llm needs a method called {} or {}, but there is only {}", kForward,
                       kPrefill, join(names_in(draft_.models))),
                "Name them, as in prefill=a.pt2 decode=b.pt2", draft_.models.front().file_name);
  }

  void describe_signature(ir::Function& function) {
    tidy(function);
    const llm::Positions positions(function);
    summary_.vocabulary = require_logits(function);
    if (positions.count().constant().value_or(1) != 1 || positions.count().range().least > 1) {
      throw Error(
          format("{} cannot take a single token, which is how the runner calls it", function.name),
          "Export it with a dynamic count of tokens, as in dynamic_shapes={\"input_ids\": "
          "{1: Dim(\"n\", max=512)}, ...}");
    }
    if (function.name != prompt_method()) return;
    summary_.most_tokens = positions.most_count();
    summary_.prompt_method = function.name;
    summary_.has_cache = positions.positions().has_value();
    if (summary_.has_cache)
      summary_.room_for_positions = element_count(function.type(*positions.positions()).bounds);
  }

  // A cache can change its layout only if each method that has it writes it in the same way.
  void settle_caches() {
    for (ir::StateBuffer& buffer : draft_.module.state) {
      std::vector<size_t> dims;
      for (const auto& entry : writes_) {
        for (const llm::CacheWrite& write : entry.second) {
          if ((*entry.first)[write.cache].state == &buffer) dims.push_back(write.position_dim);
        }
      }
      if (buffer.methods.empty()) continue;
      buffer.is_cache =
          !dims.empty() && std::ranges::count(dims, dims[0]) == std::ssize(buffer.methods);
      if (!buffer.is_cache) continue;
      llm::transpose_cache(buffer, dims[0]);
      summary_.cache_bytes += buffer.initial_value.nbytes();
      const int64_t length = buffer.initial_value.sizes[1];
      summary_.context = summary_.context == 0 ? length : std::min(summary_.context, length);
    }
  }

  void settle_context() {
    if (summary_.context > 0) {
      summary_.most_tokens = std::min(summary_.most_tokens, summary_.context);
      return;
    }
    const auto stated = options_.constants.find(kContext);
    const auto* count = stated != options_.constants.end() && summary_.has_cache
                            ? std::get_if<int64_t>(stated->second.data())
                            : nullptr;
    summary_.context = count != nullptr ? *count : summary_.most_tokens;
    if (summary_.context > 1) return;
    throw Error("it has no cache that is written at the positions, so its context is unknown",
                format("Give it with --constant {}=N", kContext), draft_.models.front().file_name);
  }

  void rewrite(ir::Function& function) {
    const Phase phase("rewriting as an LLM");
    std::vector<LlmSummary::SlowAttention> slow;
    if (summary_.cache_bytes > 0 && llm::Positions(function).positions()) {
      allow_last_position(function, summary_.context);
      llm::MethodRewriter method(function, *options_.target, summary_.context);
      for (const llm::CacheWrite& write : writes_.at(&function)) {
        if (function[write.cache].state->is_cache) llm::write_by_kernel(method, write);
      }
      slow = llm::fuse_cached_attention(method);
      llm::tabulate_positions(method);
      method.lowering.finish();
    } else {
      slow.push_back({"", summary_.has_cache
                              ? "no cache is written at the positions"
                              : "there is no cache, so each call reads the whole text"});
    }
    tidy(function);
    if (function.name == prompt_method()) {
      summary_.slow_attention = std::move(slow);
      ir::walk(function.body(), [&](const ir::Op& op) {
        if (op.op != nullptr && op.op->traits.is(Family::Attention)) ++summary_.fast_attention;
      });
    }
    summary_.uses_kernels = options_.llm->uses_kernels;
    if (summary_.uses_kernels) return;
    llm::spell_without_llm_kernels(function, *options_.target);
    tidy(function);
  }

  Draft& draft_;
  const CompileOptions& options_;
  std::vector<size_t> methods_;  // Those that the runner calls.
  std::map<const ir::Function*, std::vector<llm::CacheWrite>> writes_;
  LlmSummary summary_;
};

}  // namespace

bool is_llm_method(std::string_view name) {
  return name == kForward || name == kPrefill || name == kDecode;
}

LlmSummary rewrite_as_llm(Draft& draft, const CompileOptions& options) {
  return LlmRewriter(draft, options).run();
}

void hide_decode_from_runner(Compiled& compiled) {
  if (std::ranges::none_of(compiled.state.buffers, &ir::StateBuffer::is_shared)) return;
  for (size_t i = 0; i < compiled.lowered.size(); ++i) {
    if (compiled.lowered[i].name != kDecode) continue;
    if (compiled.program.find_method(kSharedDecode) != nullptr)
      throw Error(format("two methods are called {}", kSharedDecode), "Rename one of them");
    compiled.program.methods[i].name = compiled.lowered[i].name = kSharedDecode;
  }
}

ConstantMethods with_llm_metadata(ConstantMethods given, const LlmSummary& summary) {
  const auto add = [&](std::string_view name, Value value) -> const std::vector<Value>& {
    return given.emplace(name, std::vector{std::move(value)}).first->second;
  };
  const auto add_bound = [&](std::string_view name, int64_t bound) {
    const std::vector<Value>& stated = add(name, bound);
    const auto* count = stated.size() == 1 ? std::get_if<int64_t>(stated.data()) : nullptr;
    if (count != nullptr && *count >= 1 && *count <= bound) return;
    throw Error(format("{} must be a number of tokens from 1 to {}", name, bound),
                "Leave out that --constant, or export the model with larger sizes");
  };
  add_bound(kMostTokens, summary.most_tokens);
  add_bound(kContext, summary.context);
  add(kVocabulary, summary.vocabulary);
  add(kTakesManyTokens, summary.most_tokens > 1);
  add(kHasCache, summary.has_cache);
  add(kHasFusedAttention, summary.uses_kernels && summary.fast_attention > 0);
  return given;
}

}  // namespace etlens::compiler
