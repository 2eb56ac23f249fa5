# All that builds etlens, from conda-forge, for a system without Debian's packages.
name: etlens
channels:
  - conda-forge
dependencies:
  - cli11=2.3
  - cmake
  - fast_float
  - flatbuffers=2.0.8
  - fmt=9.1
  - libhwy=1.1
  - ninja
  - pip
  - python=3.11
  - rapidjson=1.1.0
  - xxhash=0.8
  - zlib
