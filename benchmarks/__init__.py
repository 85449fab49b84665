"""Times asknown against hand-tuned peers. Run `python -m benchmarks --help`."""
