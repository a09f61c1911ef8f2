# Leaves out llama.cpp's command-line library, which the bindings never load. The bindings force it on in CMake's
# cache, so a -D option has no effect. A normal variable, as here, takes precedence over the cache.
set(LLAMA_BUILD_COMMON OFF)

# On macOS they force Metal on in the same way. This runs first, so it still sees what was asked for.
if(PROJECT_IS_TOP_LEVEL AND DEFINED GGML_METAL)
    set(GGML_METAL ${GGML_METAL})
endif()
