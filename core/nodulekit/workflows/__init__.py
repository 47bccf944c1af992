"""The whole jobs that users call: train, evaluate, adapt and the demo."""
