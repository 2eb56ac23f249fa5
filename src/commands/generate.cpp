#include <etlens/analysis/inspect/attributor.h>
#include <etlens/api/load.h>
#include <etlens/api/recording.h>
#include <etlens/commands/timed_calls.h>
#include <etlens/core/optional.h>
#include <etlens/core/output_group.h>
#include <etlens/core/progress.h>
#include <etlens/ops/views.h>
#include <etlens/runtime/language_model.h>
#include <etlens/runtime/token_sampler.h>

namespace etlens::commands {
namespace {

constexpr size_t kDefaultNewTokens = 128;

Sampling sampling_of(const GenerateRequest& request) {
  const bool samples = request.top_k || request.top_p || request.seed;
  const Sampling sampling{request.temperature.value_or(samples ? 1 : 0), request.top_k,
                          request.top_p.value_or(1), request.seed.value_or(0)};
  if (!(sampling.temperature >= 0) || sampling.top_k == 0 ||
      !(sampling.top_p > 0 && sampling.top_p <= 1)) {
    throw Error("--temperature, --top-k or --top-p is out of range",
                "Give a temperature of 0 or more, a k of 1 or more, and a p above 0 and up to 1");
  }
  return sampling;
}

// The last new token is not fed back, so it needs no room.
size_t room_for_new_tokens(const GenerateRequest& request, const LanguageModel& model,
                           const std::string& file) {
  if (!model.context()) return SIZE_MAX;
  const int64_t room = *model.context() - std::ssize(request.tokens) + 1;
  if (room > 0 && request.max_new.value_or(0) <= static_cast<size_t>(room)) return room;
  throw Error(
      format("a prompt of {}{} does not fit into its context of {}",
             counted(request.tokens.size(), "token"),
             room > 0 ? format(" with {} new ones", *request.max_new) : "", *model.context()),
      room > 0 ? format("Give --max-new {} or less, or export it with a longer cache", room)
               : "Shorten the prompt, or export it with a longer cache",
      file);
}

// A model, and how long some work with it takes.
struct TimedModel {
  LanguageModel model;
  const Program& program;
  std::function<double(const std::function<void()>& work)> milliseconds_of;
};

void add_tokens(const GenerateRequest& request, TimedModel& timed,
                const std::function<void(int64_t)>& take_token, Generation& made) {
  LanguageModel& model = timed.model;
  const std::string& file = timed.program.file_name;
  const size_t room = room_for_new_tokens(request, model, file);
  const Sampling sampling = sampling_of(request);
  if (sampling.temperature > 0) made.seed = sampling.seed;
  TokenSampler sampler(sampling);
  for (std::vector<int64_t> fed = request.tokens;; fed = {made.tokens.back()}) {
    double& milliseconds = made.tokens.empty() ? made.first_token_ms : made.decode_ms;
    milliseconds += timed.milliseconds_of([&] {
      const Tensor logits = model.feed(fed);
      made.tokens.push_back(in_file(
          file, "", [&] { return sampler.next(selected(logits, 0, logits.sizes[0] - 1)); }));
    });
    const int64_t token = made.tokens.back();
    if (take_token) take_token(token);
    if (!request.ignore_eos &&
        (model.ends_text(token) || std::ranges::count(request.eos, token) > 0)) {
      made.stop = Generation::Stop::Eos;
    } else if (made.tokens.size() < request.max_new.value_or(kDefaultNewTokens)) {
      if (made.tokens.size() < room) continue;
      made.stop = Generation::Stop::Context;
    }
    return;
  }
}

void continue_prompt(const GenerateRequest& request, const InputFiles& files, TimedModel& timed,
                     const std::function<void(int64_t)>& take_token, Generation& made) {
  timed.model.check_tokens(request.tokens);
  try {
    add_tokens(request, timed, take_token, made);
    for (size_t round = 0; round < request.repeat.value_or(0); ++round) {
      Generation again;
      timed.model.start_anew();
      add_tokens(request, timed, {}, again);
      made.first_token_ms = std::min(made.first_token_ms, again.first_token_ms);
      if (again.tokens == made.tokens) made.decode_ms = std::min(made.decode_ms, again.decode_ms);
    }
  } catch (const InstructionError& error) {
    const std::optional<Record> record = files.record();
    throw with_origin(error, timed.program, timed.model.method_name(), pointer_to(record));
  }
}

Generation generate_here(const GenerateRequest& request, const InputFiles& files,
                         const std::function<void(int64_t)>& take_token, const Messages& messages) {
  RunOptions options = run_options_for(request.mode, request.threads, std::nullopt);
  std::optional<Recording> recording;
  if (!request.trace.empty()) options.tracer = &recording.emplace().tracer();
  Module module = load(files, std::move(options));

  Generation made{.prompt_tokens = request.tokens.size(), .ran_on = ran_here()};
  std::optional<TimedModel> timed;
  made.load_ms = milliseconds_of([&] {
    const Phase phase("loading");
    timed.emplace(TimedModel{LanguageModel(module), module.program(),
                             milliseconds_of<const std::function<void()>&>});
  });
  report_mode(module.method(timed->model.method_name()), messages);
  continue_prompt(request, files, *timed, take_token, made);
  if (recording) save_trace(module, recording->tracer(), request.trace, messages);
  return made;
}

// Tokens are chosen here, so only the device's own time counts, and not that of the link to it.
Generation generate_on_device(const GenerateRequest& request, const InputFiles& files,
                              const std::function<void(int64_t)>& take_token) {
  require_no_mode(request.mode, false);
  devices::Device device(device_options(request), {devices::shipped_files(files)});
  device.reset(0, {.has_events = !request.trace.empty()});
  TimedModel timed{language_model_on(device, 0), device.program(0), [&](const auto& work) {
                     const double before = device.busy_ms();
                     work();
                     return device.busy_ms() - before;
                   }};
  Generation made{request.tokens.size()};
  for (const Method* method : timed.model.methods()) made.load_ms += device.load(0, method->name);
  continue_prompt(request, files, timed, take_token, made);
  made.ran_on = ran_on(device);
  if (!request.trace.empty()) save_trace(device.trace(0), request.trace);
  return made;
}

}  // namespace

Generation generate(const GenerateRequest& request, const std::function<void(int64_t)>& take_token,
                    const Messages& messages) {
  if (request.tokens.empty())
    throw Error("there is no prompt", "Give its ids, as in --tokens 1,2,3");
  if (request.max_new == 0) throw Error("--max-new is 0", "Ask for at least one token");
  sampling_of(request);
  const InputFiles files(
      request.files, {FileKind::Program, FileKind::Bundle, FileKind::Weights, FileKind::Record});
  files.require_no_input_at(request.trace);
  OutputGroup outputs(files.protected_inputs());
  Generation made = request.is_on_device() ? generate_on_device(request, files, take_token)
                                           : generate_here(request, files, take_token, messages);
  outputs.commit();
  return made;
}

}  // namespace etlens::commands
