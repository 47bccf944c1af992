"""Opens a scorer file and runs its graph. It needs only numpy, pydantic and onnxruntime."""
