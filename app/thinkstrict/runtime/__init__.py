"""The loaded model: an `Ask` in, a `Reply` out. It knows no HTTP."""
