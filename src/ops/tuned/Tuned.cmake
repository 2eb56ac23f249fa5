file(GLOB tuned_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
# Their innermost loops are plain C++, which -O2 alone leaves scalar.
set_source_files_properties(ops/tuned/resampling.cpp ops/tuned/transposed_convolution.cpp PROPERTIES
                            COMPILE_OPTIONS "-ftree-vectorize")
etlens_source_group(etlens ops_tuned ${tuned_sources})

# Compiles simd/`source`.cpp into the namespace `name`, with the flags that follow. dispatch.cpp
# must check the CPU for each of them.
function(etlens_simd_source source name)
  set(target etlens_simd_${name}_${source})
  add_library(${target} OBJECT ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/simd/${source}.cpp)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF POSITION_INDEPENDENT_CODE ON)
  etlens_warnings(${target})
  target_compile_options(${target} PRIVATE -fno-math-errno ${ARGN})
  # Highway's assertions would need its library.
  target_compile_definitions(${target} PRIVATE ETLENS_SIMD_TARGET=${name} HWY_COMPILE_ONLY_STATIC
                                               HWY_DISABLE_PCLMUL_AES HWY_IS_DEBUG_BUILD=0)
  target_include_directories(${target} PRIVATE ${include_dir})
  target_link_libraries(${target} PRIVATE etlens_highway)
  target_sources(etlens PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# Fused multiply-adds would make the results differ between targets. -O2 compiles quickly, and the
# loops are unrolled by hand.
function(etlens_simd_integer_target name)
  etlens_simd_source(integer_target ${name} -O2 -ffp-contract=off ${ARGN})
endfunction()

function(etlens_simd_target name)
  etlens_simd_source(target ${name} ${ARGN})
  etlens_simd_integer_target(${name} ${ARGN})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mf16c)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512cd -mavx512vl -mavx512dq -mavx512bw)
  etlens_simd_target(baseline)
  etlens_simd_target(avx2 ${avx2_flags})
  etlens_simd_target(avx512 ${avx512_flags})
  etlens_simd_integer_target(avx512vnni ${avx512_flags} -mavx512vnni)
elseif(APPLE)  # Each of its processors has every extension below.
  etlens_simd_target(baseline)
  etlens_simd_integer_target(neondot)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway's NEON functions inline only where this extension is on. Nothing here uses it.
  etlens_simd_target(baseline -march=armv8-a+crypto)
  etlens_simd_integer_target(neondot -march=armv8.2-a+crypto+dotprod)
else()
  etlens_simd_target(baseline)
endif()
