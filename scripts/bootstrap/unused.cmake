# Leaves out llama.cpp's command-line library, which the bindings never load. They force it on in CMake's cache,
# so a -D option has no effect; a plain variable wins over the cache.
set(LLAMA_BUILD_COMMON OFF)
