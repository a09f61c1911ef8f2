"""The worker process, which owns the model: scheduler, KV cache, decoding, speculation and the llama.cpp backend."""
