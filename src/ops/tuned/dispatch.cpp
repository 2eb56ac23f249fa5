#include <atomic>
#include <cstdlib>

#include <etlens/core/error.h>
#include <etlens/core/os/machine.h>
#include <etlens/ops/tuned/dispatch.h>

namespace etlens::tuned {
namespace {

const simd::Kernels* target_named(std::string_view name) {
  const std::vector<const simd::Kernels*> targets = usable_targets();
  for (const simd::Kernels* target : targets) {
    if (target->name == name) return target;
  }
  throw Error(
      format("this CPU has no SIMD target \"{}\"", name),
      format("Set ETLENS_SIMD to one of: {}",
             join(targets, ", ", [](const simd::Kernels* target) { return target->name; })));
}

[[maybe_unused]] simd::Kernels with_integers(simd::Kernels target, const char* name,
                                             const simd::IntegerKernels& integers) {
  target.name = name;
  target.integers = &integers;
  return target;
}

std::atomic<const simd::Kernels*>& current_target() {
  static std::atomic<const simd::Kernels*> target = [] {
    const char* name = std::getenv("ETLENS_SIMD");
    return name != nullptr && *name != '\0' ? target_named(name) : usable_targets().back();
  }();
  return target;
}

}  // namespace

std::vector<const simd::Kernels*> usable_targets() {
  std::vector<const simd::Kernels*> targets = {&simd::baseline::kKernels};
#if defined(__x86_64__)
  // F16C is older than these, and not every compiler can ask about it.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) {
    return targets;
  }
  targets.push_back(&simd::avx2::kKernels);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    targets.push_back(&simd::avx512::kKernels);
    static const simd::Kernels kVnni =
        with_integers(simd::avx512::kKernels, "avx512vnni", simd::avx512vnni::kIntegerKernels);
    if (__builtin_cpu_supports("avx512vnni")) targets.push_back(&kVnni);
  }
#elif defined(__aarch64__)
  static const simd::Kernels kDot =
      with_integers(simd::baseline::kKernels, "neondot", simd::neondot::kIntegerKernels);
  if (os::has_arm_dot_product()) targets.push_back(&kDot);
#endif
  return targets;
}

const simd::Kernels& kernels() { return *current_target(); }

void use_target(std::string_view name) { current_target() = target_named(name); }

}  // namespace etlens::tuned
