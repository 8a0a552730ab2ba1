# clang's source-based coverage, for tests/coverage.
debs=(clang libclang-rt-dev llvm)
