"""The API dialects. Each reads its own requests, and defines and writes its own replies."""
