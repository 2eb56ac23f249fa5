// The commands' requests. Each takes its fields as keywords, where None keeps the default.
#include <etlens/commands/choices.h>

#include "values.h"

namespace etlens::python {
namespace {

using namespace nb::literals;

// What Python passes for a field of type T, and how that becomes a T.
template <class T>
struct Keyword {
  using Type = T;
  static T convert(T given) { return given; }
};

template <class T>
struct Keyword<std::optional<T>> : Keyword<T> {};

template <class T>
requires std::is_enum_v<T>
struct Keyword<T> {
  using Type = std::string;
  static T convert(const std::string& name) { return commands::parse_choice<T>(name); }
};

template <>
struct Keyword<std::vector<Value>> {
  using Type = nb::list;
  static std::vector<Value> convert(const nb::list& objects) { return values_from(objects); }
};

template <class Owner, class T>
struct Field {
  const char* name;
  T Owner::*member;

  using Given = std::optional<typename Keyword<T>::Type>;
  void assign(Owner& owner, Given& given) const {
    if (given) owner.*member = Keyword<T>::convert(std::move(*given));
  }
};

template <class Request, class... Fields>
void bind_request(nb::module_& module, const char* name, Fields... fields) {
  const auto construct = [fields...](Request* place, typename Fields::Given... given) {
    Request request;
    (fields.assign(request, given), ...);
    new (place) Request(std::move(request));
  };
  nb::class_<Request>(module, name)
      .def("__init__", construct, nb::kw_only(), (nb::arg(fields.name) = nb::none())...);
}

template <class Owner, class T>
Field<Owner, T> field(const char* name, T Owner::*member) {
  return {name, member};
}

// So that a keyword cannot be bound to another field than its namesake.
#define FIELD(name) field(#name, &Request::name)
#define OVERVIEW_FIELDS \
  FIELD(files), FIELD(values), FIELD(inputs), FIELD(method), FIELD(source_unit)
#define BIND_REQUEST(Type, ...)                        \
  {                                                    \
    using Request = commands::Type;                    \
    bind_request<Request>(module, #Type, __VA_ARGS__); \
  }

}  // namespace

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
               FIELD(threads), FIELD(mode), FIELD(max_steps), FIELD(rtol), FIELD(atol));
  BIND_REQUEST(GenerateRequest, FIELD(files), FIELD(tokens), FIELD(max_new), FIELD(temperature),
               FIELD(top_k), FIELD(top_p), FIELD(seed), FIELD(eos), FIELD(ignore_eos),
               FIELD(repeat), FIELD(trace), FIELD(threads), FIELD(mode));
  BIND_REQUEST(BundleRequest, FIELD(files), FIELD(inputs), FIELD(call), FIELD(method),
               FIELD(output));
  BIND_REQUEST(InspectRequest, FIELD(files), FIELD(by), FIELD(module), FIELD(method), FIELD(skip),
               FIELD(values), FIELD(run), FIELD(test_case), FIELD(source_unit), FIELD(unit),
               FIELD(tsv_path), FIELD(merge_shapes));
  BIND_REQUEST(CompareRequest, FIELD(files), FIELD(values), FIELD(inputs), FIELD(call),
               FIELD(method), FIELD(run), FIELD(rtol), FIELD(atol), FIELD(kernels), FIELD(reduce),
               FIELD(min_snr), FIELD(min_same_top), FIELD(tokens));
  BIND_REQUEST(VerifyRequest, FIELD(files), FIELD(method));
  BIND_REQUEST(PlanRequest, FIELD(files), FIELD(output), FIELD(capacity), FIELD(time_limit),
               FIELD(alignment), FIELD(method));
  BIND_REQUEST(SizeRequest, FIELD(files), FIELD(by), FIELD(top), FIELD(method));
  BIND_REQUEST(DiffRequest, FIELD(old_files), FIELD(new_files), FIELD(method), FIELD(source_unit),
               FIELD(noise_percent), FIELD(max_size), FIELD(max_arena), FIELD(max_latency));
  BIND_REQUEST(OverviewRequest, OVERVIEW_FIELDS);
  BIND_REQUEST(ReportRequest, OVERVIEW_FIELDS, FIELD(output), FIELD(title));
  BIND_REQUEST(ExportRequest, OVERVIEW_FIELDS, FIELD(to), FIELD(output));
  BIND_REQUEST(ViewRequest, FIELD(overview), FIELD(no_browser), FIELD(model_explorer), FIELD(host),
               FIELD(port), FIELD(new_server), FIELD(local_ports), FIELD(server_command));
  BIND_REQUEST(ShowRequest, FIELD(files), FIELD(memory), FIELD(instruction), FIELD(method));
}

}  // namespace etlens::python
