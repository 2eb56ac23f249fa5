// The commands' requests.
#include "request_binding.h"

namespace etlens::python {

using namespace nb::literals;

void bind_requests(nb::module_& module) {
  nb::class_<GivenCall>(module, "Call")
      .def(
          "__init__",
          [](GivenCall* call, std::string name, std::string method, std::string folder,
             const nb::list& inputs, const nb::list& expected) {
            new (call) GivenCall{std::move(method),
                                 std::move(folder),
                                 {std::move(name), values_from(inputs), values_from(expected)}};
          },
          nb::kw_only(), "name"_a, "method"_a, "folder"_a, "inputs"_a, "expected"_a);

  BIND_REQUEST(CompileRequest, FIELD(files), FIELD(output), FIELD(record), FIELD(weights),
               FIELD(method), FIELD(separate_state), FIELD(no_guards), FIELD(max_dim),
               FIELD(optimize), FIELD(dump_after), FIELD(target), FIELD(runtime_version),
               FIELD(quantize), FIELD(calibrate), FIELD(min_snr), FIELD(max_kl), FIELD(max_size),
               FIELD(keep_float), FIELD(recipe), FIELD(save_recipe), FIELD(llm),
               FIELD(no_llm_kernels), FIELD(constant));
  BIND_REQUEST(RunRequest, FIELD(files), FIELD(method), FIELD(input), FIELD(inputs), FIELD(call),
               FIELD(seed), FIELD(output_dir), FIELD(repeat), FIELD(trace), FIELD(values),
               FIELD(threads), FIELD(mode), FIELD(max_steps), FIELD(rtol), FIELD(atol), FIELD(on),
               FIELD(runner));
  BIND_REQUEST(GenerateRequest, FIELD(files), FIELD(tokens), FIELD(max_new), FIELD(temperature),
               FIELD(top_k), FIELD(top_p), FIELD(seed), FIELD(eos), FIELD(ignore_eos),
               FIELD(repeat), FIELD(trace), FIELD(threads), FIELD(mode), FIELD(on), FIELD(runner));
  BIND_REQUEST(BundleRequest, FIELD(files), FIELD(inputs), FIELD(call), FIELD(method),
               FIELD(output));
  BIND_REQUEST(CompareRequest, FIELD(files), FIELD(values), FIELD(inputs), FIELD(call),
               FIELD(method), FIELD(run), FIELD(rtol), FIELD(atol), FIELD(kernels), FIELD(reduce),
               FIELD(min_snr), FIELD(min_same_top), FIELD(tokens), FIELD(on), FIELD(runner),
               FIELD(threads));
  BIND_REQUEST(VerifyRequest, FIELD(files), FIELD(method));
  BIND_REQUEST(PlanRequest, FIELD(files), FIELD(output), FIELD(capacity), FIELD(time_limit),
               FIELD(alignment), FIELD(method));
  BIND_REQUEST(SizeRequest, FIELD(files), FIELD(by), FIELD(top), FIELD(method));
  BIND_REQUEST(DiffRequest, FIELD(old_files), FIELD(new_files), FIELD(method), FIELD(source_unit),
               FIELD(noise_percent), FIELD(max_size), FIELD(max_arena), FIELD(max_latency),
               FIELD(on), FIELD(runner), FIELD(threads), FIELD(inputs), FIELD(call));
  BIND_REQUEST(ShowRequest, FIELD(files), FIELD(memory), FIELD(instruction), FIELD(method));
}

}  // namespace etlens::python
