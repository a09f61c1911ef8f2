# Leaves out llama.cpp's command-line library, which the bindings never load. The bindings force it on in CMake's
# cache, so a -D option has no effect. A normal variable, as here, takes precedence over the cache.
set(LLAMA_BUILD_COMMON OFF)
